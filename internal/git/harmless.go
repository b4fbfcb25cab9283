package git

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// In these lists a * stands for any subsection. What they do not name is not harmless.

// preferences run nothing, read no file and send nothing anywhere, whatever their value.
// Some that look so are missing: rebase.instructionFormat and core.commentChar can put an
// "exec" line into a rebase, and pull.twohead names a program.
var preferences = []string{
	"user.name", "user.email", "author.name", "author.email", "committer.name", "committer.email",
	"core.filemode", "core.autocrlf", "core.safecrlf", "core.eol", "core.whitespace", "core.quotepath", "core.abbrev",
	"core.precomposeunicode", "core.longpaths", "core.compression", "core.preloadindex", "core.untrackedcache",
	"core.splitindex", "core.commitgraph", "core.multipackindex", "core.sparsecheckout", "core.sparsecheckoutcone",
	"index.sparse", "index.version", "index.threads", "feature.manyfiles", "init.defaultbranch",
	"branch.autosetupmerge", "branch.autosetuprebase", "branch.sort", "tag.sort", "checkout.guess", "checkout.workers",
	"checkout.defaultremote", "worktree.guessremote",
	"branch.*.merge", "branch.*.rebase", "branch.*.description", "branch.*.deletemerged", "branch.*.vscode-merge-base",
	"branch.*.gh-merge-base", "branch.*.github-pr-owner-number", "branch.*.github-pr-base-branch",
	"remote.*.tagopt", "remote.*.prune", "remote.*.followremotehead", "remote.*.skipdefaultupdate",
	"remote.*.skipfetchall", "remote.*.gh-resolved", "remote.*.glab-resolved",
	"submodule.active", "submodule.fetchjobs", "submodule.*.active", "submodule.*.branch", "submodule.*.ignore",
	"submodule.*.shallow",
	"fetch.prune", "fetch.parallel", "fetch.output", "fetch.writecommitgraph", "pull.rebase", "pull.ff", "pull.autostash",
	"push.autosetupremote", "push.followtags",
	"merge.ff", "merge.conflictstyle", "merge.log", "merge.stat", "merge.autostash", "merge.renames", "merge.renamelimit",
	"merge.directoryrenames", "merge.renormalize", "merge.verbosity", "mergetool.keepbackup",
	"rebase.autosquash", "rebase.autostash", "rebase.updaterefs", "rebase.stat", "rebase.forkpoint", "rebase.rebasemerges",
	"rebase.abbreviatecommands", "rebase.missingcommitscheck", "rerere.enabled", "rerere.autoupdate",
	"diff.algorithm", "diff.renames", "diff.renamelimit", "diff.context", "diff.interhunkcontext", "diff.colormoved",
	"diff.colormovedws", "diff.mnemonicprefix", "diff.noprefix", "diff.indentheuristic", "diff.relative", "diff.submodule",
	"diff.wserrorhighlight", "apply.whitespace", "am.threeway", "am.keepcr",
	"commit.verbose", "commit.cleanup", "commit.status", "format.signoff", "format.subjectprefix", "revert.reference",
	"status.short", "status.branch", "status.showstash", "status.aheadbehind", "status.relativepaths", "status.renames",
	"status.showuntrackedfiles", "status.submodulesummary", "stash.showpatch", "stash.showstat", "stash.showincludeuntracked",
	"log.date", "log.decorate", "log.abbrevcommit", "log.follow", "blame.date", "blame.coloring", "blame.showemail",
	"grep.linenumber", "grep.column", "grep.patterntype", "grep.extendedregexp",
	"gc.auto", "gc.autodetach", "gc.autopacklimit", "gc.writecommitgraph", "pack.threads",
	"maintenance.auto", "maintenance.autodetach", "maintenance.strategy",
	"lfs.repositoryformatversion", "lfs.*.access", "lfs.*.locksverify",
}

// safeguards may be turned on. Turning one off would overrule the user's global settings too.
var safeguards = []string{
	"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "push.gpgsign", "merge.verifysignatures",
	"transfer.fsckobjects", "fetch.fsckobjects", "receive.fsckobjects", "receive.denydeletes", "receive.denynonfastforwards",
	"user.useconfigonly", "push.useforceifincludes", "clean.requireforce", "core.logallrefupdates",
	"core.protecthfs", "core.protectntfs", "extensions.worktreeconfig",
}

// foundations are what init and clone write. A repository that exists keeps its own.
var foundations = []string{
	"core.repositoryformatversion", "core.bare", "core.ignorecase", "core.symlinks",
	"extensions.objectformat", "extensions.compatobjectformat", "extensions.partialclone", "extensions.preciousobjects",
	"extensions.relativeworktrees", "extensions.submodulepathconfig", "extensions.noop", "extensions.noop-v1",
	"remote.*.fetch", "remote.*.push", "remote.*.mirror", "remote.*.promisor", "remote.*.partialclonefilter",
	"submodule.alternatelocation", "submodule.alternateerrorstrategy",
}

// pattern returns the name as the lists spell it.
func (e Setting) pattern() string {
	if e.hasSubsection() {
		return e.Section + ".*." + e.Key
	}
	return e.Section + "." + e.Key
}

// isHarmless judges a setting alone, as an addition to any repository.
func (e Setting) isHarmless(isRemote func(name string) bool) bool {
	isControl := func(r rune) bool { return unicode.IsControl(r) && (e.Key != "description" || r != '\n' && r != '\t') }
	if strings.ContainsFunc(e.Subsection, unicode.IsControl) || strings.ContainsFunc(e.Value, isControl) {
		return false
	}
	switch name := e.pattern(); name {
	case "remote.*.url", "remote.*.pushurl":
		return isRemoteName(e.Subsection) && !e.NoValue && isPlainAddress(e.Value)
	case "remote.*.fetch":
		// The user's next fetch would overwrite or prune whatever the right side names.
		_, to, _ := strings.Cut(e.Value, ":")
		isUnder := func(prefix string) bool { return strings.HasPrefix(to, prefix) }
		return to == "" || slices.ContainsFunc([]string{"refs/remotes/", "refs/pull/", "refs/merge-requests/", "refs/notes/"}, isUnder)
	case "submodule.*.url":
		return !e.NoValue && isPlainAddress(e.Value)
	case "branch.*.remote", "branch.*.pushremote":
		// Git takes any other word for an address.
		return e.Value == "." || isRemote(e.Value)
	case "submodule.*.update":
		return slices.Contains([]string{"checkout", "rebase", "merge", "none"}, e.Value)
	case "submodule.*.gitdir":
		return strings.HasPrefix(e.Value, ".git/modules/") && filepath.Clean(e.Value) == e.Value
	case "push.default":
		// "matching" pushes branches that the user did not name.
		return slices.Contains([]string{"simple", "current", "upstream", "tracking", "nothing"}, e.Value)
	default:
		return slices.Contains([]string{"advice", "color", "column"}, e.Section) || slices.Contains(preferences, name) ||
			e.isSafeguard() && IsTrue(e.Value)
	}
}

func (e Setting) isSafeguard() bool { return slices.Contains(safeguards, e.pattern()) }

// isRemoteName rules out a name that is also an address, which the remote would take over.
func isRemoteName(name string) bool {
	return name != "" && strings.IndexByte("./~-", name[0]) < 0 && !strings.Contains(name, ":")
}

// isPlainAddress reports whether git reaches an address with no remote helper but its own,
// and can take no part of it for an option.
func isPlainAddress(address string) bool {
	if address == "" || strings.HasPrefix(strings.TrimLeft(address, nameBytes+"+."), "::") {
		return false
	}
	// Through these, a path leads to a jail's own directories, where nothing guards a repository's hooks.
	if path, isLocal := localPath(address); isLocal && containsAny("/"+filepath.Clean(path)+"/", []string{"/proc/", "/cordon/v1/"}) {
		return false
	}
	scheme, rest, isURL := strings.Cut(address, "://")
	switch {
	case !isURL:
		rest = address
	case slices.Contains([]string{"https", "http", "ftps", "ftp", "file"}, scheme):
		return true
	case !slices.Contains([]string{"ssh", "git", "git+ssh", "ssh+git"}, scheme):
		return false
	}
	host, _, _ := strings.Cut(rest, "/")
	if !isURL && !strings.Contains(host, ":") {
		return address[0] != '-' // A path on this machine.
	}
	// An ssh ProxyCommand hands the host's name to a shell.
	return strings.Trim(host, nameBytes+"._~+@:[]") == "" && !strings.HasPrefix(host, "-") &&
		!containsAny(host, []string{"@-", "[-", ":-"})
}

// localPath returns the path on this machine that an address names, if it does.
func localPath(address string) (path string, isLocal bool) {
	if rest, isURL := strings.CutPrefix(address, "file://"); isURL {
		if decoded, err := url.PathUnescape(rest); err == nil {
			rest = decoded
		}
		_, path, _ = strings.Cut(rest, "/")
		return "/" + path, true
	}
	host, _, _ := strings.Cut(address, "/")
	return address, address != "" && !strings.Contains(host, ":")
}

// LocalRemotes returns the paths of the remotes that are on this machine. A relative one starts at the work tree.
func (c Config) LocalRemotes(home string) (paths []string) {
	for _, e := range c {
		if path, isLocal := localPath(e.Value); e.Section == "remote" && e.leads() && isLocal {
			e.Value = path
			paths = append(paths, e.Path(home))
		}
	}
	return paths
}

// HarmlessPart is for the config of a repository that a jail has made. It returns the
// harmless settings, encoded anew, and whether those are all that the text holds. isOwnTree judges
// core.worktree, which says where a checkout or a reset on the host would write.
func HarmlessPart(text []byte, isOwnTree func(path string) bool) (harmless []byte, whole bool) {
	d, err := parseDocument(text)
	remotes := map[string]bool{}
	for _, s := range d.statements {
		if s.pattern() == "remote.*.url" && s.isHarmless(nil) {
			remotes[s.Subsection] = true
		}
	}
	harmless, whole = d.filter(func(e Setting) bool {
		switch e.pattern() {
		case "extensions.refstorage":
			// Any other form names a place for the refs.
			return e.Value == "files" || e.Value == "reftable"
		case "core.worktree":
			return isOwnTree(e.Value)
		}
		return slices.Contains(foundations, e.pattern()) || e.isSafeguard() ||
			e.isHarmless(func(name string) bool { return remotes[name] })
	})
	return harmless, whole && err == nil
}

// HarmlessWorktreePart is HarmlessPart for a new config.worktree in a repository of the
// user's. That file overrules the shared config, so it may only repeat what that says
// about remotes, submodules and the repository itself.
func HarmlessWorktreePart(text []byte, shared Config) (harmless []byte, whole bool) {
	d, err := parseDocument(text)
	inForce := map[string]string{"core.bare": shared.Get("core.bare"), "core.worktree": shared.Get("core.worktree")}
	harmless, whole = d.filter(func(e Setting) bool {
		if value := inForce[e.Name()]; value != "" {
			return e.Value == value
		}
		return !e.leads() && e.isHarmless(func(string) bool { return false })
	})
	return harmless, whole && err == nil
}

// leads reports whether the setting says where a remote or a submodule is.
func (e Setting) leads() bool {
	return slices.Contains([]string{"remote.*.url", "remote.*.pushurl", "submodule.*.url", "submodule.*.gitdir"}, e.pattern())
}

// filter returns a new text with the names whose every value is to be kept.
func (d *document) filter(keep func(Setting) bool) (text []byte, whole bool) {
	names := slices.DeleteFunc(slices.Clone(d.names), func(name string) bool { return !d.values[name].all(keep) })
	return new(document).with(names, d), len(names) == len(d.names)
}

func (v values) all(test func(Setting) bool) bool {
	return !slices.ContainsFunc(v, func(s statement) bool { return !test(s.Setting) })
}
