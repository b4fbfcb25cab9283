// Package guard keeps a jail from leaving anything in the workspace that the host
// would run unasked, and finds the files that it must not see.
//
// The jail gets a private version of what exists at the start, or else a read-only mount.
// What appears later is moved out of the tree, and becomes such a version. Package held
// keeps them. The jail can write every path that this package reads, so none is opened
// through a link.
package guard

// Who runs a file.
const (
	byGit    = "git"
	byShell  = "your shell"
	byEditor = "an editor"
	byAgent  = "an agent"
	// byProfile marks what a profile protects.
	byProfile = "files.protect"
)

// table lists the files that a program on the host runs, or takes commands from, because of
// where they are. Each may be in any directory. A final slash marks a directory, and braces
// hold alternatives. A tool's own directory is listed whole, to cover its next release too.
var table = []struct{ paths, by string }{
	// husky
	{".husky/", byGit},
	{".huskyrc{,.json,.yaml,.yml,.js,.cjs}", byGit},
	{"husky.config.{js,cjs}", byGit},
	// lefthook
	{"{,.}lefthook{,-local}.{yml,yaml,json,jsonc,toml}", byGit},
	{".config/lefthook{,-local}.{yml,yaml,json,jsonc,toml}", byGit},
	{".lefthook{,-local}/", byGit},
	{".config/lefthook{,-local}/", byGit},
	// pre-commit and prek
	{".pre-commit-config.{yaml,yml}", byGit},
	{"prek.toml", byGit},
	// overcommit
	{".{,local-}overcommit.yml", byGit},
	{".overcommit_gems.rb", byGit},
	{".git-hooks/", byGit},
	// hk
	{"hk{,.local}.pkl", byGit},
	{".config/hk{,.local}.pkl", byGit},
	{"hk.{toml,yaml,yml,json}", byGit},
	{".hkrc.pkl", byGit},
	// lint-staged
	{".lintstagedrc{,.json,.yaml,.yml,.js,.mjs,.cjs,.ts,.mts,.cts}", byGit},
	{"lint-staged.config.{js,mjs,cjs,ts,mts,cts}", byGit},
	// simple-git-hooks
	{"{,.}simple-git-hooks.{js,cjs,mjs,json}", byGit},
	// the usual core.hooksPath
	{".githooks/", byGit},
	// git-lfs
	{".lfsconfig", byGit},

	// direnv
	{".envrc{,.local}", byShell},
	{".direnv/", byShell},
	// mise
	{"{,.}mise{,.*}.toml", byShell},
	{".config/mise{,.*}.toml", byShell},
	{".mise/", byShell},
	{".config/mise/", byShell},
	{"mise/config{,.*}.toml", byShell},
	{"mise/{conf.d,tasks}/", byShell},
	{"{,.}mise-tasks/", byShell},
	{".miserc{,.local}.toml", byShell},
	{".config/miserc.toml", byShell},
	{".rtx{,.*}.toml", byShell},
	// rvm
	{".rvmrc", byShell},
	{".versions.conf", byShell},
	{".ruby-env", byShell},
	{".rbenv-vars", byShell},
	// zsh-autoenv
	{".autoenv{,_leave}.zsh", byShell},
	// shadowenv
	{".shadowenv.d/", byShell},
	// devenv
	{"devenv{,.local}.{nix,yaml}", byShell},
	{".devenv/", byShell},
	// devbox
	{"devbox.json", byShell},
	{".devbox/", byShell},
	// flox
	{".flox/", byShell},

	// VS Code and its forks
	{".vscode/", byEditor},
	{"*.code-workspace", byEditor},
	{".theia/", byEditor},
	// dev containers
	{".devcontainer/", byEditor},
	{".devcontainer.json", byEditor},
	// JetBrains
	{".idea/", byEditor},
	{".run/", byEditor},
	{"*.run.xml", byEditor},
	{"*.{ipr,iws}", byEditor},
	{".fleet/", byEditor},
	// Zed
	{".zed/", byEditor},
	// Helix
	{".helix/", byEditor},
	// Vim
	{"{.,_}{vimrc,gvimrc,exrc}", byEditor},
	// Neovim
	{".nvimrc", byEditor},
	{".nvim.lua", byEditor},
	// plugins of both
	{".lazy.lua", byEditor},
	{".neoconf.json", byEditor},
	{".nlsp-settings/", byEditor},
	{".vim/", byEditor},
	{".lvimrc", byEditor},
	{".vimspector.json", byEditor},
	{".ycm_extra_conf.py", byEditor},
	// Emacs
	{".dir-locals{,-2}.el", byEditor},
	// Sublime Text
	{"*.sublime-{project,workspace}", byEditor},
	// Kate
	{".kateproject{,.local}", byEditor},

	// several agents
	{".mcp.json", byAgent},
	{".agents/", byAgent},
	// Claude Code
	{".claude/", byAgent},
	// Codex
	{".codex/", byAgent},
	// Gemini CLI
	{".gemini/", byAgent},
	// Qwen Code
	{".qwen/", byAgent},
	{".lsp.json", byAgent},
	// Copilot
	{".github/{hooks,agents,skills,extensions,copilot}/", byAgent},
	{".github/{mcp,lsp}.json", byAgent},
	// Cursor
	{".cursor/", byAgent},
	// Windsurf and Devin
	{".windsurf/", byAgent},
	{".devin/", byAgent},
	// opencode
	{".opencode/", byAgent},
	{"opencode.{json,jsonc}", byAgent},
	{"tui.{json,jsonc}", byAgent},
	// aider
	{".aider.conf.yml", byAgent},
	{".aider.model.settings.yml", byAgent},
	// Cline
	{".cline/", byAgent},
	{".clinerules/hooks/", byAgent},
	// Roo Code
	{".roo/", byAgent},
	// Kilo
	{".kilo{,code}/", byAgent},
	{"kilo.{json,jsonc}", byAgent},
	// Continue
	{".continue/", byAgent},
	{".continuerc.json", byAgent},
	// Amazon Q
	{".amazonq/", byAgent},
	// Kiro
	{".kiro/", byAgent},
	// Amp
	{".amp/", byAgent},
	// Goose
	{".goose/", byAgent},
	{".config/goose/", byAgent},
	// Crush
	{"{,.}crush{rc,.json}", byAgent},
	{".crush/", byAgent},
	// Factory
	{".factory/", byAgent},
	// Junie
	{".junie/", byAgent},
}

// gitFiles are guarded in each git directory, along with the hooks directory and
// the files that its configuration names.
var gitFiles = []struct {
	name string
	kind kind
}{
	{"config", gitConfig},
	{"config.worktree", gitConfig},
	{"commondir", commonDir},
}

// editorDirs are those in which an editor saves its state as the user works.
var editorDirs = []string{".idea", ".vscode"}

// dependencies hold other people's packages, which often ship editor settings and
// sample .env files. Only git's files are guarded beneath them.
var dependencies = []string{"node_modules", "site-packages", "vendor", "third_party", "bower_components", "Pods", ".terraform"}
