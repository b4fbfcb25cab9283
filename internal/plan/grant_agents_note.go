package plan

// The note is the same on every host, so it tells the jail nothing about the user's files.
const (
	noteTitle = "# You are in a cordon jail\n\n"

	notePrivate = "- You can work on this project. Your home and /tmp are private, and the user's other files are not here.\n"
	noteShared  = "- You can work on this project. Your home and $TMPDIR are private. /tmp is the user's, and you cannot use it.\n"

	noteRules = "- Your changes to git's hooks and config, and to editors' and agents' settings in the project, may not reach the user.\n" +
		"- Only allowed hosts can be reached. The file named by $CORDON_DENIALS, if that is set, lists what was denied, " +
		"the command with which the user can allow it, and what they have allowed since.\n"

	noteMounts = "- A path that is not granted looks missing. In the project, the system's directories and granted ones, " +
		"`No such file or directory` means that it is missing. Anywhere else, the home included, the user may well have it: " +
		"do not say that it does not exist, and do not make it again, but ask for it.\n" +
		"- A file or directory that is hidden on purpose is listed, with mode 000, and gives `Permission denied`. " +
		"`Read-only file system` means that you may not write there.\n" +
		"- The user can run these outside the jail, and they take effect while you run: " +
		"`cordon allow --read PATH`, `cordon allow --write PATH`, `cordon allow HOST`, " +
		"`cordon allow --host-port PORT` for a server on their localhost, and `cordon allow --publish PORT` to reach a server of yours. " +
		"Give them the whole command, for the least that will do. You cannot run it yourself.\n" +
		"- A Unix socket of the host's needs a restart, with `cordon run --socket PATH`. " +
		"So does a hidden .env file, with `--expose PATH`.\n"

	noteLandlockOnly = "- A path that is not granted gives `Permission denied`. Your $HOME is not the user's, so what is missing there " +
		"may exist in theirs.\n" +
		"- The user can run these outside the jail, and they take effect while you run: `cordon allow HOST`, " +
		"`cordon allow --host-port PORT` for a server on their localhost, and `cordon allow --publish PORT` to reach a server of yours.\n" +
		"- No path can be granted while this jail runs. Ask the user to start it again with `cordon run --read PATH`, " +
		"`--write PATH` or `--socket PATH`.\n"

	noteEnd = "- A denial is the user's policy, not a fault. Do not work around it; tell the user what you need.\n"
)

func (g *grants) agentNote() string {
	if g.options.LandlockOnly {
		return noteTitle + noteShared + noteRules + noteLandlockOnly + g.gitNote() + noteEnd
	}
	return noteTitle + notePrivate + noteRules + noteMounts + g.gitNote() + noteEnd
}
