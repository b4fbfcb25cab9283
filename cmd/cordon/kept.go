package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/linux"
	"cordon/internal/linux/terminal"
	"cordon/internal/state"
	"cordon/internal/text"
	"cordon/internal/workspace/kept"
)

const keptHint = "cordon kept lists what is kept"

func showKept(c *cobra.Command) action {
	set := describe(c, "[PATH...]", "List what commands left beside the workspace or in the jail's home, or bring it out.\n"+
		"Nothing of yours is replaced.",
		"cordon kept", "cordon kept --take", "cordon kept --take --to ~/out ~/report.md")
	c.PreRunE = outsideJail
	take := set.Bool("take", false, "bring the files out, each to the path that it had in the jail")
	to := set.String("to", "", "bring them out into `DIR` instead; implies --take")
	accept := set.Bool("accept", false, "also bring out the files that the host would run; implies --take")
	show := set.Bool("show", false, "print the file at each PATH")
	drop := set.Bool("drop", false, "remove all that the run left")
	id, dir := addRunFlags(set)
	return func(args []string) error {
		*take = *take || *accept || *to != ""
		switch {
		case *take && *show, *drop && (*take || *show):
			return fault.New("give one of them", "--take, --show and --drop exclude each other")
		case len(args) > 0 && !*take && !*show, len(args) == 0 && *show:
			return fault.New("see cordon kept --help", "--show needs a PATH, and a PATH needs --take or --show")
		}
		runs, err := keptRuns(*dir, *id)
		switch {
		case err != nil:
			return err
		case !*take && !*show && !*drop:
			return listKept(runs)
		case len(runs) == 0:
			return fault.New(keptHint, "nothing is kept for this workspace")
		case len(runs) > 1 && *id != "":
			return fault.New(keptHint+"; give more of the id", "%d runs have %q in their ids", len(runs), *id)
		}
		r := runs[len(runs)-1]
		if *drop {
			return dropKept(r)
		}
		if err := r.Load(); err != nil {
			return fault.New("the files' contents are in the file data beside it", "%w", err)
		}
		paths, err := keptPaths(r, args)
		if err != nil {
			return err
		}
		if *show {
			return printKept(r, paths)
		}
		return takeKept(r, kept.Choice{Paths: paths, To: *to, Accept: *accept})
	}
}

// keptRuns finds a run by its id from any directory, since it may have been started with --workspace.
func keptRuns(dir, id string) (runs []*kept.Run, err error) {
	w, s, err := locate(dir)
	if err == nil {
		runs = kept.Runs(s.Project(w.Project()))
	}
	if id == "" {
		return runs, err
	}
	runs = slices.DeleteFunc(runs, func(r *kept.Run) bool { return !strings.Contains(r.ID, id) })
	if len(runs) > 0 {
		return runs, nil
	}
	for _, project := range s.Projects() {
		runs = append(runs, slices.DeleteFunc(kept.Runs(project), func(r *kept.Run) bool { return r.ID != id })...)
	}
	if len(runs) == 0 {
		return nil, fault.New(keptHint, "nothing is kept of a run with %q in its id", id)
	}
	return runs, nil
}

func listKept(runs []*kept.Run) error {
	if len(runs) == 0 {
		return output("Nothing is kept for this workspace.\n")
	}
	var lines []string
	for _, r := range runs {
		status := "to bring it out: cordon kept --take --run " + r.ID
		if r.IsOut() {
			status = "it has been brought out"
		}
		lines = append(lines, fmt.Sprintf("run %s, kept until %s; %s", r.ID, r.Expires().Format(time.DateOnly), status))
		if err := r.Load(); err != nil {
			lines = append(lines, "  "+err.Error())
		}
		lines = append(lines, indented(mapped(r.Items(), kept.Item.String))...)
	}
	return outputLines(lines...)
}

func dropKept(r *kept.Run) error {
	// A damaged one can be dropped too.
	_ = r.Load()
	if err := r.Drop(); err != nil {
		return fault.New("remove it by hand", "drop what run %s left: %w", r.ID, err)
	}
	return outputLines(append([]string{"Dropped what run " + r.ID + " left:"}, indented(mapped(r.Items(), kept.Item.String))...)...)
}

// keptPaths takes each as it is spelled, or else through the links above it, as in a home that is one.
func keptPaths(r *kept.Run, args []string) (paths []string, err error) {
	cwd, _ := unix.Getwd()
	for _, arg := range args {
		path := filepath.Clean(linux.Join(cwd, arg))
		if !r.Has(path) {
			dir, _ := new(linux.Resolver).Resolve(filepath.Dir(path))
			path = filepath.Join(dir.Path, filepath.Base(path))
		}
		if !r.Has(path) {
			return nil, fault.New(keptHint, "run %s left nothing at %s", r.ID, path)
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func printKept(r *kept.Run, paths []string) error {
	for _, path := range paths {
		content, err := r.Show(path)
		if err != nil {
			return fault.New("bring it out with --to DIR, and look at it there", "%s: %w", path, err)
		}
		if terminal.Is(unix.Stdout) {
			content = strings.Join(mapped(strings.Split(content, "\n"), text.Escape), "\n")
		}
		if err := output(content); err != nil {
			return err
		}
	}
	return nil
}

func takeKept(r *kept.Run, choice kept.Choice) error {
	if choice.To != "" {
		cwd, _ := unix.Getwd()
		dir, _ := new(linux.Resolver).Resolve(linux.Join(cwd, choice.To))
		if i := slices.IndexFunc(dir.Links, func(l linux.Link) bool { return linux.Within(l.Path, r.Root) }); i >= 0 {
			return fault.New("give its real path", "--to leads through the link %s, which a jail could have made", dir.Links[i].Path)
		}
		choice.To = dir.Path
	}
	choice.Sensitive = sensitiveDirs()
	report, err := r.Take(choice)
	if err != nil {
		return fault.New("check the state directory", "read what run %s left: %w", r.ID, err)
	}
	lines := []string{"Nothing new was brought out."}
	if len(report.Made) > 0 {
		lines = append([]string{"Brought out:"}, indented(mapped(report.Made, kept.Item.String))...)
	}
	if err := outputLines(lines...); err != nil {
		return err
	}
	warn(report.Warnings...)
	if len(report.Runnable) > 0 && choice.Accept {
		sayList("warning: the host may run these:", report.Runnable)
	} else if len(report.Runnable) > 0 {
		sayList("warning: these stay kept, since the host may run them:", report.Runnable)
		say("read one with --show PATH in place of --take, and add --accept to bring them out")
	}
	const most = 20
	warn(mapped(report.Failures[:min(len(report.Failures), most)], error.Error)...)
	if n := len(report.Failures); n > 0 {
		return fault.New("they are still kept; to put them elsewhere, add --to DIR", "%d of the paths could not be brought out", n)
	}
	return nil
}

// sensitiveDirs are those in which a new file can be enough to have the host run something.
func sensitiveDirs() (dirs []string) {
	u := linux.CurrentUser(nil)
	// A login shell puts ~/bin on PATH once it exists.
	spelled := append(filepath.SplitList(os.Getenv("PATH")), u.Home+"/bin", u.Home+"/go/pkg", state.Dir(u),
		u.Dir("XDG_CONFIG_HOME", ".config"), u.Dir("XDG_DATA_HOME", ".local/share"))
	for _, path := range spelled {
		if filepath.IsAbs(path) {
			dir, _ := new(linux.Resolver).Resolve(path)
			dirs = append(dirs, dir.Path)
		}
	}
	return dirs
}
