package toolchain

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Options are the top-level settings of a YAML file. Each is a scalar, or a list of scalars.
type Options map[string]any

// ParseOptions resolves aliases and merge keys, and lets a later document override an earlier one.
// It leaves out nested mappings, since a credential could be anywhere in one.
func ParseOptions(text string) (Options, error) {
	options := Options{}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var next map[string]any
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		maps.Copy(options, next)
	}
	maps.DeleteFunc(options, func(_ string, value any) bool { return value == nil || slices.ContainsFunc(items(value), isNested) })
	return options, nil
}

func items(value any) []any {
	if list, ok := value.([]any); ok {
		return list
	}
	return []any{value}
}

func isNested(value any) bool {
	switch value.(type) {
	case []any, map[string]any, map[any]any:
		return true
	}
	return false
}

// Values returns an option's scalars as text.
func (o Options) Values(key string) (values []string) {
	for _, item := range items(o[key]) {
		if item != nil {
			values = append(values, strings.TrimSpace(fmt.Sprint(item)))
		}
	}
	return values
}

// String returns the options as YAML, without the logins in their URLs.
func (o Options) String() string {
	if len(o) == 0 {
		return ""
	}
	data, _ := yaml.Marshal(o)
	return StripLogins(string(data))
}
