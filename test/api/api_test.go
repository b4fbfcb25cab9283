// Package api compares the exported Go API with each release's.
package api

import (
	"bytes"
	"flag"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"

	"cordon/test/fixture"
)

var (
	record = flag.String("record", "", "write testdata/NAME with the API of the tree named by -from")
	from   = flag.String("from", "../..", "a checkout of a release")
)

// load returns every package that another module can import.
func load(t *testing.T, dir string) (fset *token.FileSet, public []*types.Package) {
	config := &packages.Config{Mode: packages.NeedName | packages.NeedTypes, Dir: dir, Fset: token.NewFileSet()}
	loaded, err := packages.Load(config, "./jail", "./profiles", "./landlock", "./seccomp")
	fixture.Must(t, err)
	for _, p := range loaded {
		if len(p.Errors) > 0 {
			t.Fatal(p.Errors)
		}
		public = append(public, p.Types)
	}
	// What is recorded should name no directory of this machine's.
	fset = token.NewFileSet()
	for file := range config.Fset.Iterate {
		fset.AddFile(filepath.Base(file.Name()), file.Base(), file.Size())
	}
	return fset, public
}

func read(t *testing.T, dir string) (public []*types.Package) {
	fset, imports := token.NewFileSet(), map[string]*types.Package{}
	files, err := os.ReadDir(dir)
	fixture.Must(t, err)
	for _, file := range files {
		data, err := os.ReadFile(filepath.Join(dir, file.Name()))
		fixture.Must(t, err)
		p, err := gcexportdata.Read(bytes.NewReader(data), fset, imports, "cordon/"+file.Name())
		fixture.Must(t, err)
		public = append(public, p)
	}
	return public
}

func breaks(old, now []*types.Package) (messages []string) {
	report := apidiff.ModuleChanges(&apidiff.Module{Path: "cordon", Packages: old}, &apidiff.Module{Path: "cordon", Packages: now})
	for _, change := range report.Changes {
		if !change.Compatible {
			messages = append(messages, change.Message)
		}
	}
	return messages
}

func TestProgramsWrittenAgainstAReleaseStillCompile(t *testing.T) {
	if *record != "" {
		fset, public := load(t, *from)
		for _, p := range public {
			var data bytes.Buffer
			fixture.Must(t, gcexportdata.Write(&data, fset, p))
			fixture.Write(t, filepath.Join("testdata", *record, p.Name()), data.String())
		}
	}
	_, now := load(t, "../..")
	releases, _ := filepath.Glob("testdata/*")
	if len(releases) == 0 {
		t.Fatal("no release is recorded")
	}
	for _, path := range releases {
		old := read(t, path)
		for _, message := range breaks(old, now) {
			t.Errorf("since %s: %s", filepath.Base(path), message)
		}
		// The control: names have been added since the first release, so going back is a break.
		if path == releases[0] && len(breaks(now, old)) == 0 {
			t.Error("apidiff sees no difference from the first release")
		}
	}
}
