package text

import "fmt"

// Size is in powers of 1024, as in a profile.
func Size(bytes uint64) string {
	amount, units := float64(bytes)/1024, "KMGTPE"
	for amount >= 1024 {
		amount /= 1024
		units = units[1:]
	}
	return fmt.Sprintf("%.1f%c", amount, units[0])
}
