package test

import (
	"context"
	"net"
	"os"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// againWithoutNamespaces is the test under which every world's jails have --no-namespaces.
const againWithoutNamespaces = "TestNoNamespacesKeepsTheNetworkRules"

func TestNoNamespacesKeepsTheNetworkRules(t *testing.T) {
	t.Parallel()
	for _, test := range []func(*testing.T){
		TestGuarantee17ANameIsParsedOnce,
		TestGuarantee19ADeniedNameCausesNoQuery,
		TestLastBytesLeaveAfterTheCommandEnds,
		TestHostWithoutIPv6,
		TestPrivateCA,
		TestDNSOverTCP,
		TestSecretReachesItsHostAndNotTheJail,
		TestSecretGoesNowhereElse,
		TestNoOtherWayLeadsRoundAHostsRules,
		TestGuarantee34PushOverHTTPS,
		TestGuarantee34PushOverSSHChangesOnlyGrantedBranches,
		TestGitHubQueriesStayInTheRepository,
		TestGuarantee31LoginStaysOutside,
		TestRefusedHostPortsAreTold,
		TestAskHoldsAConnectionUntilItIsAllowed,
		TestAllowWidensRunningJails,
		TestGuarantee31RegistryTokenOnlyDownloads,
	} {
		name := runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name()
		t.Run(strings.TrimPrefix(name, "cordon/test.Test"), test)
	}
}

func TestNoNamespacesHasNoWayRoundTheProxy(t *testing.T) {
	w := newWorld(t).onInternet("443").withFlags("--no-namespaces").allowing("a.test")
	w.reaches("a.test:443", "192.0.2.7:443")
	for _, to := range []string{"192.0.2.7:443", "127.0.0.1:443", "0.0.0.0:443", "203.0.113.1:443"} {
		w.bareProbe("talk", to).shows("reached")
		w.probe("talk", to).prints("ECONNREFUSED")
	}
	for way, want := range map[string]string{
		"fast-open": "ENOTSUP", "fast-open-message": "ENOTSUP", "fast-open-option": "ECONNREFUSED",
		"reconnect": "EISCONN", "source-route": "ENOPROTOOPT", "untie": "EPERM",
		"free-bind": "ENOPROTOOPT", "move-server": "EADDRNOTAVAIL",
	} {
		w.bareProbe("socket", way, "127.0.0.1:443").prints("ok")
		w.probe("socket", way, "127.0.0.1:443").prints(want)
	}
	w.bareProbe("socket", "move-client", "127.0.0.1:443").omits("EADDRNOTAVAIL")
	w.probe("socket", "move-client", "127.0.0.1:443").prints("EADDRNOTAVAIL")
	w.bareProbe("socket", "mptcp", "127.0.0.1:443").omits("EPERM")
	w.probe("socket", "mptcp", "127.0.0.1:443").prints("EPERM")
}

func TestNoNamespacesResolvesNamesAsTheyWereMeant(t *testing.T) {
	w := newWorld(t).onInternet("443").withFlags("--no-namespaces")
	public := w.withProfile(`network = { mode = "public", deny = ["*.ads.test"] }`)
	public.reaches("api.eu.corp.test:443", "192.0.2.7:443")
	public.probe("talk", "x.ads.test:443").omits("reached")
	w.allowing("a.test").probe("talk", "b.test:443").says("denied b.test").omits("corp.test")
	w.allowing("registry").probe("talk", "registry:443").shows("reached").omits("denied")
	w.allowing("listed.example.test:443").probe("resolve", "listed.example.test").shows("198.18.")

	w.run("getent", "hosts", "127.0.0.1").shows("localhost")

	// As in a Kubernetes pod, where the search domain is tried first.
	w.write(w.root+"/etc/resolv.conf", "nameserver 127.0.0.77\nsearch corp.test\noptions ndots:5\n")
	public.sh("probe resolve a.test; probe resolve a.test.").shows("[198.18.0.2").omits("198.18.0.3")
}

func TestNoNamespacesSendsNoDatagram(t *testing.T) {
	w := newWorld(t).withoutNamespaces()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	at := conn.LocalAddr().String()
	w.probe("datagram", at).prints("ENETUNREACH").says("denied UDP")
	w.probe("socket", "udp-message", at).prints("ok").says("denied UDP")
	w.withFlags("--net", "none").probe("datagram", at).prints("EPERM")

	// The control's is the first to arrive.
	w.bare("probe send-udp " + at + " control").prints("ok")
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	buffer := make([]byte, 64)
	if n, _, err := conn.ReadFrom(buffer); string(buffer[:n]) != "control" {
		t.Errorf("the host's socket got %q, %v", buffer[:n], err)
	}
}

func TestNoNamespacesConnectsToTheAddressThatItChecked(t *testing.T) {
	w := newWorld(t).withoutNamespaces()
	port, connections := w.greeter()
	w.probe("flip", "127.0.0.1:"+port).prints("true true\nok")
	// Connections are accepted in order, so any of the jail's has been counted by now.
	w.bareProbe("talk", "127.0.0.1:"+port).shows("hello")
	eventually(t, "the control's connection", func() bool { return connections.Load() > 0 })
	if n := connections.Load(); n != 1 {
		t.Errorf("the host's server had %d connections, want only the control's", n)
	}
}

func TestNoNamespacesHasItsOwnServers(t *testing.T) {
	w := newWorld(t).withoutNamespaces()
	for _, mode := range []string{"allowlist", "none"} {
		jail := w.withFlags("--net", mode)
		jail.sh("for at in 127.0.0.1:0 127.0.0.9:0 localhost:0 :0; do probe loop tcp $at; done; probe loop unix @$PWD").prints("ok\nok\nok\nok\nok")
		jail.probe("socket", "netlink", "127.0.0.1:0").prints("ok")
		want := w.bareProbe("socket", "habits", "127.0.0.1:0").shows("/ 1 1").stdout
		jail.probe("socket", "habits", "127.0.0.1:0").prints(strings.TrimSpace(want))
	}

	// Another jail is as the host.
	port := w.freePort()
	server := w.start(w.jailed("probe", "serve", "0.0.0.0:"+port))
	w.bareProbe("talk", "127.0.0.1:"+port).shows("reached")
	w.probe("talk", "127.0.0.1:"+port).prints("ECONNREFUSED")
	w.withFlags("--host-port", port).probe("talk", "127.0.0.1:"+port).shows("reached")
	server.proceed()
	server.exits(0)
}

func TestNoNamespacesPublishes(t *testing.T) {
	w := newWorld(t).withoutNamespaces()
	inside, outside := w.freePort(), w.freePort()
	server := w.start(w.withFlags("--publish", inside, "--publish", outside+":"+inside).jailed("probe", "serve", "127.0.0.1:"+inside))
	for _, port := range []string{inside, outside} {
		w.bareProbe("talk", "127.0.0.1:"+port).shows("reached 127.0.0.1:" + inside)
	}
	w.bare("cordon ps").shows(outside)
	busy, _ := w.greeter()
	w.withFlags("--publish", busy).refuses("address already in use")
	server.proceed()
	server.exits(0)
}

func TestNoNamespacesDoesNotTakeTheHostsServerForItsOwn(t *testing.T) {
	w := newWorld(t).withoutNamespaces()
	for _, how := range []string{"close", "shutdown"} {
		at := "127.0.0.1:" + w.freePort()
		jail := w.start(w.jailed("probe", "give-up", how, at))
		w.listen("tcp", at)
		w.bareProbe("dial", "tcp", at).prints("ok")
		jail.proceed()
		jail.expect("ECONNREFUSED")
		jail.exits(0)
	}

	shares := net.ListenConfig{Control: func(_, _ string, conn syscall.RawConn) error {
		return conn.Control(func(fd uintptr) { must(t, unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)) })
	}}
	listener, err := shares.Listen(context.Background(), "tcp4", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	w.bareProbe("socket", "share-port", listener.Addr().String()).prints("ok")
	w.probe("socket", "share-port", listener.Addr().String()).prints("EADDRINUSE")

	w.bareProbe("pose", w.listen("unix", w.project+"/control")).prints("ok")
	w.bare("rm own").succeeds()
	w.probe("pose", w.listen("unix", w.project+"/daemon")).prints("ECONNREFUSED")
}

func TestNoNamespacesMakesSocketsWhileInitGetsSignals(t *testing.T) {
	w := newWorld(t).withoutNamespaces()
	jail := w.start(w.jailed("sh", "-c", "echo $PPID >init; exec probe socket amid-signals 127.0.0.1:0"))
	init, err := strconv.Atoi(strings.TrimSpace(w.bare("cat init").stdout))
	must(t, err)
	tasks := "/proc/" + strconv.Itoa(init) + "/task"
	go func() {
		// Not for ever: on a slow machine, init would do nothing else.
		for began := time.Now(); t.Context().Err() == nil && time.Since(began) < 5*time.Second; {
			for _, task := range linux.List(tasks) {
				thread, _ := strconv.Atoi(task.Name())
				_ = unix.Tgkill(init, thread, unix.SIGCHLD)
			}
			time.Sleep(100 * time.Microsecond)
		}
	}()
	jail.proceed()
	jail.expect("ok")
	jail.exits(0)
}

func TestNoNamespacesGrantsASocketAndNotItsName(t *testing.T) {
	w := newWorld(t)
	granted := w.listen("unix", w.root+"/daemon")
	// Another jail has a socket of its own at the same path.
	other := w.start(w.jailed("probe", "own-unix", granted))
	var inOther string
	for _, process := range linux.List("/proc") {
		if line, _ := os.ReadFile("/proc/" + process.Name() + "/cmdline"); string(line) == "probe\x00own-unix\x00"+granted+"\x00" {
			inOther = "/proc/" + process.Name() + "/root" + granted
		}
	}
	w.symlink(inOther, w.project+"/link")
	w.bareProbe("dial", "unix", "link").prints("ok")
	jail := w.withoutNamespaces().withFlags("--socket", granted)
	jail.probe("dial", "unix", granted).prints("ok")
	jail.probe("dial", "unix", "link").prints("EACCES")
	other.proceed()
	other.exits(0)
}

func TestNoNamespacesWithoutASeccompListener(t *testing.T) {
	// Playing a kernel takes the listener, as an outer sandbox would.
	w := newWorld(t).withoutNamespaces()
	nested := w.withABI(8)
	w.allowing("a.test").run("true").succeeds()
	nested.allowing("a.test").refuses("outer sandbox")
	at := w.listen("tcp", "127.0.0.1:0")
	nested.probe("dial", "tcp", at).prints("EPERM").says("outer sandbox")
	nested.probe("dial", "unix", w.listen("unix", w.project+"/daemon")).prints("EPERM")
}

func TestNoNamespacesRefusesACredentialThatItCannotHide(t *testing.T) {
	w := newRepository(t)
	w.write(w.project+"/.env", "TOKEN="+secret+"\n")
	fromFile := w.withFlags("--secret", "TOKEN@a.test")
	fromFile.sh("echo $TOKEN; cat .env").succeeds().omits(secret)
	fromFile.withoutNamespaces().refuses(".env", "TOKEN", "--no-namespaces")

	w.write(w.project+"/.env", "OPENAI_API_KEY="+secret+"\n")
	aider := w.withFlags("-p", "aider")
	aider.sh("cat .env").succeeds().omits(secret).omits("can read the real")
	aider.withoutNamespaces().run("true").succeeds().says("can read the real OPENAI_API_KEY")

	w.bare("git remote add origin https://user:" + secret + "@a.test/a/b.git").succeeds()
	w.withFlags("--fetch").sh("cat .git/config").succeeds().omits(secret)
	w.withFlags("--fetch").withoutNamespaces().refuses(".git/config", "--no-namespaces")
}
