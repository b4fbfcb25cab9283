package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const teamProfile = `version = 1

[profile.default]
description = "a team's profile"

[profile.default.files]
read = ["~/datasets"]
hide = ["/secrets/"]

[profile.default.env]
pass = ["CI", "APP_*"]
set = { LOG_LEVEL = "debug" }

[profile.review]
workspace = "read"
`

// bigDirectory is the share of a large tree's files that sit in one directory.
const bigDirectory = 30

// newProject makes a repository under home with the given files, and more that hold filling.
func (f *fixture) newProject(name string, files map[string]string, more int, filling string) (string, error) {
	const perDirectory = 50
	dir := f.home + "/" + name
	write := func(path, text string) error {
		return errors.Join(os.MkdirAll(filepath.Dir(dir+"/"+path), 0o755), os.WriteFile(dir+"/"+path, []byte(text), 0o644))
	}
	err := os.MkdirAll(dir, 0o755)
	for path, text := range files {
		err = errors.Join(err, write(path, text))
	}
	for i := 0; i < more && err == nil; i++ {
		path := fmt.Sprintf("pkg%d/sub%d/file%d.c", i/perDirectory%30, i/perDirectory, i)
		if i < more/bigDirectory {
			path = fmt.Sprintf("pkg0/vault/file%d.c", i)
		}
		err = write(path, filling)
	}
	if err = errors.Join(err, f.own(dir)); err != nil || len(files) == 0 {
		return dir, err
	}
	return dir, f.command(dir, "sh", "-c", `git init -q --initial-branch=main && git add -A && echo KEY=1 > .env && "$0" trust > /dev/null`, f.cordon).Run()
}

func teamFiles() map[string]string {
	return map[string]string{"profiles.toml": teamProfile, ".envrc": "", ".vscode/settings.json": "{}", "secrets/key": ""}
}

// hideFlags are 15 patterns that match at any depth, one of them a large directory.
func hideFlags() []string {
	var flags []string
	for _, glob := range strings.Fields(`vault/ *.pem *.key *.p12 *.pfx *.jks id_rsa* *.tfstate **/credentials.json
		.npmrc .netrc *.kdbx **/private/*.txt secret* *.sqlite`) {
		flags = append(flags, "--hide", glob)
	}
	return flags
}
