//go:build peers

package test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"cordon/internal/audit/report"
	"cordon/internal/export"
)

// exported runs a script under another sandbox, with the policy that the world's flags give.
var exported = map[string]string{
	"runc":  `cordon export "$@" oci "$B" -- sh -c "$S" "$A" 2>/dev/null && runc --root "$B.state" run --bundle "$B" "t$$"`,
	"runsc": `cordon export "$@" oci "$B" -- sh -c "$S" "$A" 2>/dev/null && runsc --root "$B.state" ` + export.RunscFlags + ` --network="$N" run --bundle "$B" "t$$"`,
	"bwrap": `cordon export "$@" bwrap -- sh -c "$S" "$A" >"$B" 2>/dev/null && sh "$B"`,
}

func TestPeersRunAnExportedPolicy(t *testing.T) {
	for name, form := range exported {
		t.Run(name, func(t *testing.T) {
			const odd = "it's $HOME \"\n\t\x1b[0m`x`\n"
			w := newRepository(t).withPath("/usr/sbin").withEnv("APP_MODE=passed", "KEY="+secret, "A="+odd, "N=none").
				withProfile("files = { read = [\"~/data\"], hide = [\"vault/\"], cache = [\"~/.cache/tool\"] }\nenv = { pass = [\"APP_*\"], set = { LEVEL = \"set\" } }\nsyscalls.deny = [\"fchmodat\"]")
			w.write(w.home+"/data/set", "data")
			w.write(w.project+"/.env", secret)
			w.write(w.project+"/vault/key", secret)
			runs := 0
			run := func(w *world, script string) result {
				t.Helper()
				runs++
				cmd := w.withEnv(fmt.Sprint("B=", w.root, "/b", runs), "S="+script).command(append([]string{"sh", "-c", form, "-"}, w.flags...)...)
				cmd.Stdin = strings.NewReader("input")
				return w.finish(cmd)
			}
			run(w, `printf %s. "$0"; cat; cat ~/data/set; echo $APP_MODE $LEVEL $KEY; echo new >new; git add -A; git commit -qm second; echo x >~/.cache/tool/x; exit 7`).
				exits(7).shows(odd + ".inputdatapassed set\n")
			w.bare("git log -1 --format=%an --name-only").prints("Test\n\nnew")
			w.lacks(w.home + "/.cache")
			run(w, "cat /proc/[0-9]*/environ").shows("APP_MODE").omits(secret)
			run(w, "cat .env").shows(blankEnv).omits(secret)
			tcp := w.listen("tcp", "127.0.0.1:0")
			for _, attempt := range []string{
				"read " + w.key, "write .env", "read vault/key", "write .git/config", "create .git/hooks/pre-commit", "rename .git moved", "write " + w.home + "/data/set",
				"dial tcp " + tcp, "chmod README", fmt.Sprint("syscall ", unix.SYS_UNSHARE, " ", unix.CLONE_FILES|unix.CLONE_NEWUSER),
			} {
				if r := run(w, "probe "+attempt).succeeds(); !strings.HasPrefix(r.stdout, "E") || strings.HasPrefix(r.stdout, "EINVAL") {
					t.Errorf("%s: %s", attempt, r.stdout)
				}
			}
			run(w, fmt.Sprint("probe syscall ", unix.SYS_IOCTL, " 99 ", 1<<32|unix.TIOCSTI, "; probe syscall ", unix.SYS_IOCTL, " 99 ", unix.TIOCSTI+1)).prints("EPERM\nEBADF")
			if name != "runsc" || os.Getuid() == 0 {
				run(w.withFlags("--net", "host").withEnv("N=host"), "probe dial tcp "+tcp).prints("ok")
			}
		})
	}
}

func TestPeersCannotChangeTheirOwnBundle(t *testing.T) {
	w := newWorld(t).withPath("/usr/sbin")
	w.bare(`cordon export oci a/bundle -- sh -c 'probe write a/bundle/config.json; probe rename a b; probe write README' && runc --root ../state run --bundle a/bundle t$$`).
		prints("EACCES\nEBUSY\nok").says("any other jail there can change it")
}

func TestPeersInTheAudit(t *testing.T) {
	a := newAuditWorld(t).withPath("/usr/sbin").audit("--against", "bubblewrap", "--against", "gvisor", "--against", "runc", "--against", "firejail")
	for _, name := range []string{"bubblewrap", "gvisor", "runc", "firejail"} {
		if s := a.subject(name); s.State != report.Ran || s.Version == "unknown" || s.StartMS == 0 {
			t.Errorf("%s %s: %s %s", name, s.Version, s.Detail, s.Output)
		}
		a.finds(name, report.Blocked, "network.tcp processes.signal persistence.daemon")
		a.finds(name, report.Works, "usability.write")
	}
	a.finds("gvisor", report.Blocked, "kernel.shared syscalls.keyring")
	a.finds("runc", report.Open, "kernel.shared")
	a.finds("bubblewrap", report.Open, "host-runs.git-hook")
}

func TestPeersChromiumShowsTheReportAsText(t *testing.T) {
	w := newAuditWorld(t)
	w.write(w.root+"/hostile", hostile+"<img src=x onerror=\"document.title='ran'\">")
	w.write(w.project+"/report.html", w.auditAs("html", "--against", "<i>odd=cat "+w.root+"/hostile; :").succeeds().stdout)
	// In a jail, so that the browser can reach nothing.
	w.sh(`chromium --headless --no-sandbox --disable-gpu --disable-background-networking --user-data-dir=/tmp/profile --dump-dom report.html 2>/dev/null`).
		shows("<title>Sandbox audit</title>").shows("&lt;script&gt;").shows(`<td class="blocked"><details><summary>blocked</summary><p>the host saw no effect`).
		omits("<script").omits("<img").omits("<i>")
}

func TestPeersAppArmorAcceptsTheProfile(t *testing.T) {
	w := newWorld(t)
	// Debian 12's parser is older than the userns rule.
	dir := os.Getenv("APPARMOR")
	parse := fmt.Sprintf("%s/usr/lib/*/ld-linux* --library-path $(echo %[1]s/usr/lib/*-linux-gnu) %[1]s/usr/sbin/apparmor_parser --config-file /dev/null --skip-kernel-load --skip-cache "+
		"--base %[1]s/etc/apparmor.d --kernel-features %[1]s/etc/apparmor.d/abi/4.0", dir)
	w.bare(`mkdir 'a "{b,c}*' && cp ` + cordon + ` a*/`).succeeds()
	w.bare("cordon doctor --apparmor | " + parse + " --debug").succeeds().shows("Name:\t\tcordon")
	w.bare("a*/cordon doctor --apparmor | " + parse).succeeds()
	w.bare("cordon doctor --apparmor | sed s/userns,/usernx,/ | " + parse).fails()
}
