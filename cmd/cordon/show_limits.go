package main

import (
	"strconv"

	"cordon/internal/text"
	"cordon/jail"
)

func describeLimits(limits []jail.Limit) [][]string {
	var lines []string
	for _, l := range limits {
		line := l.Key + " " + l.Value
		if bytes, err := strconv.ParseUint(l.Value, 10, 64); err == nil && l.Key == "limits.memory" {
			line = l.Key + " " + text.Size(bytes)
		}
		if l.Default {
			line += ", an agent's default,"
		}
		if l.Enforced {
			lines = append(lines, line+" is enforced "+l.Detail)
		} else {
			lines = append(lines, line+" is not enforced: "+l.Detail)
		}
	}
	return section("Limits", lines...)
}
