// Bench measures cordon against its peers, in turn and as an ordinary user.
package main

import (
	"flag"
	"fmt"
	"log"
	"path/filepath"
	"regexp"
)

// failure ends the benchmark from any depth. It is a panic so that the fixture is removed.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	rounds := flag.Int("rounds", 300, "starts of each subject")
	files := flag.Int("files", 100_000, "files in the large workspace")
	user := flag.String("user", "nobody", "whom root runs the subjects as; firejail needs an ordinary account")
	packages := flag.String("packages", "", "a node_modules `directory` with Codex and sandbox-runtime")
	details := flag.Bool("details", false, "measure other kinds of start, the guard, checkpoints and the proxy instead")
	gvisor := flag.Bool("gvisor", false, "measure --runtime gvisor beside the default instead")
	only := flag.String("only", "", "measure only the rows whose \"MEASURE against OTHER\" matches this `regexp`")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() == 0 || flag.NArg() > 1 && roles[flag.Arg(0)] == nil || *rounds <= 0 || *files <= 0 {
		log.Fatal("usage: bench [flags] CORDON")
	}
	if (*details || *gvisor) && *only != "" {
		log.Fatal("-only picks rows of the table of targets; leave out -details and -gvisor")
	}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			log.Fatal(cause)
		default:
			panic(cause)
		}
	}()
	if flag.NArg() > 1 {
		roles[flag.Arg(0)](flag.Args()[1:])
		return
	}
	f := newFixture(*user)
	defer f.remove()
	f.install(flag.Arg(0))
	if *packages != "" {
		f.packages = must(filepath.Abs(*packages))
	}
	empty := f.newProject("empty", nil, 0, "")
	fmt.Printf("medians of %d rounds, in turn, as uid %d\n", *rounds, f.uid)
	if *gvisor {
		f.gvisor(empty, *rounds)
		return
	}
	if !*details {
		f.targets(newTable(must(regexp.Compile(*only))), empty, *rounds, *files)
		return
	}
	f.starts(empty, *rounds, 3**files)
	f.history(*rounds, *files)
	f.network(empty, *rounds)
}
