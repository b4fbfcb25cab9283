package main

import (
	"strings"
	"testing"
)

func TestEveryHelpHasTheBoundaryExamplesAndPlainFlags(t *testing.T) {
	texts := []string{overview()}
	for _, c := range newTree(commands()...).Commands() {
		texts = append(texts, help(c))
	}
	for _, text := range texts {
		if !strings.Contains(text, boundary) || !strings.Contains(text, "Examples:\n  cordon ") || strings.Contains(text, "[=true") {
			t.Error(text)
		}
	}
}

func TestExamplesUseFlagsThatExist(t *testing.T) {
	for _, c := range newTree(commands()...).Commands() {
		for example := range strings.Lines(c.Example) {
			example, _, _ = strings.Cut(example, ">")
			words := strings.Fields(example)
			if err := c.ParseFlags(words[2:]); err != nil || words[1] != c.Name() || c.ValidateArgs(c.Flags().Args()) != nil {
				t.Errorf("%s: %v", example, err)
			}
		}
	}
}
