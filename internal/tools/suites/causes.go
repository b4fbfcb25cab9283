package main

import (
	_ "embed"
	"fmt"
	"regexp"
	"slices"

	"github.com/BurntSushi/toml"
)

//go:embed causes.toml
var causesFile string

// A cause explains some differences. causes.toml describes the fields.
type cause struct {
	Name, Why   string
	Sandboxes   []string
	Tests, Says *regexp.Regexp
}

func parseCauses(text string) ([]cause, error) {
	var file struct{ Cause []cause }
	meta, err := toml.Decode(text, &file)
	if err != nil {
		return nil, fmt.Errorf("causes.toml: %w", err)
	}
	if unknown := meta.Undecoded(); len(unknown) > 0 {
		return nil, fmt.Errorf("causes.toml: unknown key %s", unknown[0])
	}
	for i, c := range file.Cause {
		if c.Name == "" || c.Why == "" || len(c.Sandboxes) == 0 || c.Tests == nil || c.Says == nil {
			return nil, fmt.Errorf("causes.toml: cause %d needs a name, why, sandboxes, tests and says", i+1)
		}
	}
	return file.Cause, nil
}

// explain returns the name of the first cause that fits, if any does.
func explain(causes []cause, d difference) string {
	for _, c := range causes {
		if slices.Contains(c.Sandboxes, d.sandbox) && c.Tests.MatchString(d.test) && c.Says.MatchString(d.account()) {
			return c.Name
		}
	}
	return ""
}
