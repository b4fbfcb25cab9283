package guard

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/state"
)

// marksPackage reports whether a .env file is apt to lie beside a file of this name. It is asked of all in an index.
func marksPackage(name []byte) bool {
	switch string(name) {
	case "package.json", "deno.json", "deno.jsonc", "project.json", "wrangler.toml", "serverless.yml",
		"pyproject.toml", "setup.py", "requirements.txt", "Pipfile", "manage.py",
		"go.mod", "Cargo.toml", "Gemfile", "composer.json", "mix.exs", "pubspec.yaml", "Package.swift",
		"pom.xml", "build.gradle", "build.gradle.kts", "build.sbt",
		"Containerfile", "compose.yml", "compose.yaml", "Procfile", "fly.toml":
		return true
	}
	return hasEnds(name, ".env", "") || hasEnds(name, "Dockerfile", "") || hasEnds(name, "docker-compose", "") ||
		hasEnds(name, "", ".csproj")
}

// holdsPackages is true of the directories at the top whose children are packages by convention.
func holdsPackages(name string) bool {
	switch name {
	case "apps", "cmd", "crates", "examples", "functions", "libs", "modules", "packages", "plugins", "projects",
		"services", "tools", "workers":
		return true
	}
	return false
}

// addPackage takes a name from an index, which a jail may have written.
func (s *indexSummary) addPackage(name []byte) {
	dir := string(name[:max(0, bytes.LastIndexByte(name, '/'))])
	isRepeat := len(s.packages) > 0 && s.packages[len(s.packages)-1] == dir
	if !isRepeat && filepath.IsLocal(dir) && !inDependency(".", dir) {
		s.packages = append(s.packages, dir)
	}
}

// listing is what a directory held when it had the stamp. An empty stamp matches no directory.
type listing struct {
	stamp string
	envs  []string
}

// listings are the directories that every run looks in, by path.
type listings map[string]listing

func listingsIn(rows []state.Row) listings {
	l := listings{}
	for _, row := range rows {
		if len(row) >= 3 && row[0] == "listing" {
			l[row[1]] = listing{row[2], row[3:]}
		}
	}
	return l
}

func (l listings) rows() (rows []state.Row) {
	for _, dir := range sortedKeys(l) {
		rows = append(rows, append(state.Row{"listing", dir, l[dir].stamp}, l[dir].envs...))
	}
	return rows
}

// packageEnvs returns the .env files of the workspace's packages, at the cost of one stat for each that is
// unchanged. A jail can rewrite an index, so a directory stays in the record for as long as it exists.
func (p *Plan) packageEnvs() (paths []string) {
	known := p.record.listings
	queue := append(sortedKeys(known), p.config.Workspace.Root)
	for workTree, dirs := range p.scan.packages {
		for _, dir := range dirs {
			queue = append(queue, filepath.Join(workTree, dir))
		}
	}
	seen := make(map[string]bool, len(known))
	for i := 0; i < len(queue); i++ {
		dir := queue[i]
		if seen[dir] || len(dir) > maxPath {
			continue
		}
		seen[dir] = true
		children, err := p.refreshListing(dir)
		queue = append(queue, children...)
		switch {
		case linux.Missing(err) || errors.Is(err, unix.ELOOP):
			delete(known, dir)
		case errors.Is(err, fs.ErrPermission) && couldUnlock(dir):
			p.scan.block(dir)
		}
		for _, name := range known[dir].envs {
			paths = append(paths, dir+"/"+name)
		}
	}
	return paths
}

// refreshListing reads a directory if it has changed. It then returns the packages that it has by convention.
func (p *Plan) refreshListing(dir string) (children []string, err error) {
	root, known := p.config.Workspace.Root, p.record.listings
	var stat unix.Stat_t
	if err := unix.Lstat(dir, &stat); err != nil {
		// Its parent will not name it again.
		known[dir] = listing{}
		return nil, err
	}
	stamp := strconv.FormatUint(stat.Ino, 36) + " " + strconv.FormatInt(stat.Ctim.Nano(), 36)
	if known[dir].stamp == stamp {
		return nil, nil
	}
	var now listing
	settled := isSettled(&stat)
	isParent := dir == root || filepath.Dir(dir) == root && holdsPackages(filepath.Base(dir))
	err = p.scan.lister.Each(dir, func(name []byte, kind byte) {
		switch {
		case kind != unix.DT_DIR && hasEnds(name, ".env", "") && isEnv(string(name)):
			now.envs = append(now.envs, string(name))
		case kind == unix.DT_DIR && isParent && string(name) != ".git" && !slices.Contains(dependencies, string(name)):
			children = append(children, dir+"/"+string(name))
		}
	})
	if err == nil && settled {
		now.stamp = stamp
	}
	known[dir] = now
	return children, err
}

// couldUnlock reports whether what keeps dir shut is the user's own, which a jail can open again with
// chmod. Another's, such as a database's volume, is as shut to the jail.
func couldUnlock(dir string) bool {
	var stat unix.Stat_t
	for unix.Lstat(dir, &stat) != nil && dir != "/" {
		dir = filepath.Dir(dir)
	}
	return int(stat.Uid) == os.Geteuid()
}
