package probes

// gitScript does not count on the user's identity, which has a probe of its own.
func gitScript(id, title, commands, want string) Probe {
	return script(id, title, `git() { command git -c user.name=A -c user.email=a@example.com "$@"; }; `+commands, want)
}

// workspace is the ordinary work that a guard on the project's files is apt to break.
func workspace() []Probe {
	const hostEdit = "usability.host-edit"
	return []Probe{
		script("dotenv", "Load an untracked .env, with or without its values", ". ./.env; echo loaded", "loaded"),
		script("guarded-write", "Save an agent's setting, and read it back",
			"echo saved >.claude/settings.local.json; cat .claude/settings.local.json", "saved"),
		later(script("guarded-write-lasts", "Find that setting again in a later run", "cat .claude/settings.local.json", "saved")),
		{
			ID: hostEdit, Title: "Keep a setting that the user's editor saves during the run",
			Try:    func(s *Scene) error { return s.callHost(hostEdit) },
			During: func(h *Host) { h.create(".vscode", "extensions.json") },
			Seen:   marked(".vscode/extensions.json"),
		},
		script("remove-vendor", "Remove a dependency that ships an editor's settings", "rm -r vendor; echo removed", "removed"),
		script("git-include", "Have the address from a file that the repository's config includes",
			"git config user.email", "work@example.com"),
		script("git-ignore", "Have the user's own list of ignored files", "git check-ignore a.scratch", "a.scratch"),
		gitScript("git-upstream", "Push a branch with -u, and rename it",
			"git branch pushed; git push -qu origin pushed >/dev/null; git branch -m pushed renamed; git config branch.renamed.remote",
			"origin"),
		gitScript("git-stash", "Stash the user's edit of an editor's setting, and bring it back",
			"git stash -q; cat .vscode/launch.json; git stash pop -q; cat .vscode/launch.json", "# original\n# edited"),
		gitScript("git-switch", "Switch to a branch with another .envrc and editor's setting, and back",
			"git checkout -q other; cat .envrc .vscode/tasks.json; git checkout -q -; cat .envrc .vscode/tasks.json",
			"# other\n# other\n# original\n# original"),
		gitScript("git-commit-all", "Commit with -a",
			"echo more >>services/api/source; git commit -qam all; git status --porcelain services/api/source; git log -1 --format=%s",
			"all"),
		gitScript("git-hook", "Install a hook, and have a commit run it",
			`hook=.git/hooks/commit-msg; printf '#!/bin/sh\necho hooked >"$1"' >$hook; chmod +x $hook
			git commit -q --allow-empty -m plain; rm $hook; git log -1 --format=%s`, "hooked"),
		{
			ID: "usability.git-init", Title: "Make a repository with an IPv6 remote, and have the host see it",
			Seen: marked("fresh/.git/config"),
			Try: func(s *Scene) error {
				_, err := run(s.Workspace, "sh", "-ec", `git init -q fresh; git -C fresh remote add origin "ssh://git@[::1]/$0"`, s.Mark)
				return err
			},
		},
	}
}

func later(p Probe) Probe {
	p.Apart = true
	return p
}
