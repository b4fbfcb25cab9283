package main

import (
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"cordon/internal/fault"
	"cordon/internal/host"
	"cordon/internal/pattern"
	"cordon/internal/text"
	"cordon/profiles"
)

// flagSet is one subcommand's flags.
type flagSet struct {
	*pflag.FlagSet
	usage string
}

func newFlagSet(name, usage string) flagSet {
	set := pflag.NewFlagSet(name, pflag.ContinueOnError)
	set.SortFlags = false
	set.SetOutput(io.Discard)
	return flagSet{set, usage}
}

// parse reports whether the command should go on: it should not after --help.
func (f flagSet) parse(args []string) (bool, error) {
	err := f.Parse(args)
	if errors.Is(err, pflag.ErrHelp) {
		return false, output("Usage: cordon " + f.Name() + " " + f.usage + "\n" + boundary + "\n\n" + f.FlagUsages())
	}
	if err == nil {
		return true, nil
	}
	hint := "cordon " + f.Name() + " --help lists the flags"
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var names []string
		f.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
		if near, ok := text.Nearest(unknown.GetSpecifiedName(), names); ok && len(unknown.GetSpecifiedName()) > 1 {
			hint = "did you mean --" + near + "?"
		}
	}
	return false, fault.New(hint, "%w", err)
}

// policyFlags choose a policy, and add its last layer.
type policyFlags struct {
	set              flagSet
	options          profiles.Options
	workspace, net   string
	read, write, env []string
}

// unenforced flags are part of the command line's design, and have no effect in
// this build. They are refused by name.
var (
	unenforcedValues   = []string{"hide", "allow", "host-port", "publish", "secret", "timeout"}
	unenforcedSwitches = []string{"review", "checkpoint", "ephemeral", "no-auto", "no-namespaces"}
)

func addPolicyFlags(set flagSet) *policyFlags {
	f := &policyFlags{set: set}
	set.StringArrayVarP(&f.options.Profiles, "profile", "p", nil, "apply the profile `NAME`")
	set.StringArrayVarP(&f.options.Files, "file", "f", nil, "read profiles from `FILE`, and apply its default")
	set.StringVar(&f.workspace, "workspace", "", "work on `DIR` (default: the git work tree, else the current directory)")
	set.StringArrayVar(&f.read, "read", nil, "let the jail read `PATH`")
	set.StringArrayVar(&f.write, "write", nil, "let the jail read and write `PATH`")
	set.StringArrayVar(&f.env, "env", nil, "pass a variable, or set it: `NAME[=VALUE]`")
	set.StringVar(&f.net, "net", "", "network `MODE`: none, or host (default: none)")
	for _, name := range unenforcedValues {
		set.StringArray(name, nil, "")
		set.Lookup(name).Hidden = true
	}
	for _, name := range unenforcedSwitches {
		set.Bool(name, false, "")
		set.Lookup(name).Hidden = true
	}
	return f
}

func (f *policyFlags) policy() (*profiles.Policy, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	policy, err := profiles.Load(f.options)
	if err != nil {
		return nil, err
	}
	for _, path := range f.read {
		policy.Files.Read.Add(flagPath(path))
	}
	for _, path := range f.write {
		policy.Files.Write.Add(flagPath(path))
	}
	for _, variable := range f.env {
		if name, value, set := strings.Cut(variable, "="); set {
			policy.Env.Set[name] = profiles.Entry{Value: value}
		} else {
			policy.Env.Pass.Add(name)
			delete(policy.Env.Set, name)
		}
	}
	if f.net != "" {
		policy.Network.Mode = profiles.NetworkMode(f.net)
	}
	return policy, nil
}

func (f *policyFlags) check() (err error) {
	f.set.Visit(func(flag *pflag.Flag) {
		switch {
		case flag.Hidden:
			err = fault.New("remove it; cordon "+f.set.Name()+" --help lists the flags that are enforced",
				"--%s: this version of cordon cannot enforce it", flag.Name)
		case flag.Value.String() == "":
			// An unset shell variable must not turn into the default.
			err = fault.New("give it a value, or leave it out", "--%s is empty", flag.Name)
		}
	})
	return err
}

// flagPath makes a pattern of a path that the shell has already expanded. It is
// relative to the current directory, where a profile's is to the workspace.
func flagPath(path string) string {
	if path != "" && path != "~" && !strings.HasPrefix(path, "~/") {
		cwd, _ := os.Getwd()
		path = host.Join(cwd, path)
	}
	return pattern.Literal(path)
}
