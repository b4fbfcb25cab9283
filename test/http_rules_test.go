package test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

const readPackages = `{ methods = ["GET", "HEAD"], paths = ["/packages/**"] }`

func (w *world) withTable(host, table string) *world {
	return w.withProfile(`http."` + host + `" = ` + table)
}

// plainPort serves HTTP/1 and HTTP/2 without TLS, into the same record.
func (a *api) plainPort(handler http.HandlerFunc) string {
	s := httptest.NewUnstartedServer(a.recording(handler))
	s.Config.Protocols = new(http.Protocols)
	s.Config.Protocols.SetHTTP1(true)
	s.Config.Protocols.SetUnencryptedHTTP2(true)
	s.Start()
	a.t.Cleanup(s.Close)
	return portOf(s.Listener.Addr())
}

func (a *api) sawNothing() {
	a.t.Helper()
	if seen := a.requests(); seen != "" {
		a.t.Errorf("the server saw:\n%s", seen)
	}
}

// gets sends a token of the jail's own, and checks the status of each request: a method, a space and a path.
func (b *bridged) gets(client *http.Client, base string, want int, requests ...string) {
	b.t.Helper()
	for _, line := range requests {
		method, path, _ := strings.Cut(line, " ")
		request, err := http.NewRequest(method, base+path, nil)
		must(b.t, err)
		request.Header.Set("Authorization", "Bearer brought-along")
		response, err := client.Do(request)
		must(b.t, err)
		response.Body.Close()
		if response.StatusCode != want {
			b.t.Errorf("%s at %s gets %d, want %d", line, base, response.StatusCode, want)
		}
	}
}

// rawPlain is raw without TLS.
func (b *bridged) rawPlain(address string, requests ...string) string {
	b.t.Helper()
	conn := b.connect(address)
	fmt.Fprint(conn, strings.ReplaceAll(strings.Join(requests, "\n\n")+"\nConnection: close\n\n", "\n", "\r\n"))
	reply, _ := io.ReadAll(conn)
	return string(reply)
}

func (w *world) replied(reply string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if !strings.Contains(reply, part) {
			w.t.Errorf("no %q in the reply:\n%s", part, reply)
		}
	}
}

func TestHostRulesBindEveryRequest(t *testing.T) {
	a := newAPI(t, served)
	plain := "api.test:" + a.plainPort(served)
	b := a.withTable(a.host, readPackages).withTable(strings.ToUpper(plain), readPackages).bridge()
	h2c := b.client(false)
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	h2c.Transport.(*http.Transport).Protocols = protocols
	for client, base := range map[*http.Client]string{
		b.client(false): "https://" + a.host, b.client(true): "https://" + a.host, b.client(false): "http://" + plain, h2c: "http://" + plain,
	} {
		b.gets(client, base, http.StatusOK, "GET /packages/a?b=c", "HEAD /packages/@a%2Fb", "GET /x/../packages//b")
		a.saw("GET /packages/b HTTP")
		b.gets(client, base, http.StatusForbidden, "PUT /packages/a", "get /packages/a", "GET /admin", "GET /packages/../admin",
			"GET /packages/%2e%2e/admin", "GET /packages/..%2Fadmin", "GET /packages/..;/admin", "GET /packages/%252e%252e/admin",
			"GET /packages/a?_method=PUT", "GET /packages/a?.method=PUT", "GET /packagesx")
		a.sawNothing()
		client.CloseIdleConnections()
	}
	for address, send := range map[string]func(string, ...string) string{a.host: b.raw, plain: b.rawPlain} {
		const host = " HTTP/1.1\nHost: api.test"
		for request, want := range map[string]string{
			"PUT /packages/a" + host:                                          `403 Forbidden`,
			"DELETE /packages/a HTTP/1.0":                                     `http."` + address + `".methods allows only GET, HEAD`,
			"GET http://api.test/admin" + host:                                `".paths allows only`,
			"GET /packages/a" + host + "\nX-HTTP-Method-Override: PUT":        "could get around",
			"GET /admin" + host + "\nUpgrade: websocket\nConnection: Upgrade": "403 Forbidden",
			"GET /packages/a HTTP/1.1\nHost: other.test":                      "421 Misdirected",
			"GET http://other.test/packages/a" + host:                         "421 Misdirected",
			"CONNECT " + address + host:                                       "405 Method",
			"SSH-2.0-client":                                                  "400 Bad",
		} {
			a.replied(send(address, request), want)
			a.sawNothing()
		}
		a.replied(send(address, "GET /packages/a"+host+".\nUpgrade: h2c\nConnection: Upgrade", "PUT /packages/a"+host), "served", "403 Forbidden")
		if seen := a.requests(); strings.Contains(seen, "h2c") || strings.Contains(seen, "PUT") {
			t.Errorf("the server saw:\n%s", seen)
		}
	}
	b.end().shows("denied PUT "+a.host+"/packages/a: http.").shows("is not HTTP").shows("names another host").
		says("denied PUT ", "add the method to methods", "add the path to paths").omits("--allow").omits("cordon allow")
	a.cordon("log", "-n", "1").shows("PUT " + a.host + "/packages/a").shows(`http."` + a.host + `".methods GET`)
}

func TestHostRulesLetAWebSocketAndAnyEncodingPass(t *testing.T) {
	a := newAPI(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			w.Header().Set("Content-Encoding", r.Header.Get("Accept-Encoding"))
			fmt.Fprint(w, "as it was sent")
			return
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Go\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\nswitched\n")
	})
	b := a.withTable(a.host, readPackages).bridge()
	a.replied(b.raw(a.host, "GET /packages/a HTTP/1.1\nHost: api.test\nAccept-Encoding: br"), "Content-Encoding: br", "as it was sent")
	conn := tls.Client(b.connect(a.host), b.trusting("api.test"))
	fmt.Fprint(conn, "GET /packages/a HTTP/1.1\r\nHost: api.test\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n")
	reply, _ := io.ReadAll(conn)
	a.replied(string(reply), "101", "switched")
	_ = conn.Close()
	b.end().omits("denied")
}

func TestNoOtherGrantLiftsAHostsRules(t *testing.T) {
	a := newAPI(t, served)
	w := a.withTable(a.host, readPackages).withFlags("--net", "public", "--ask", "--secret", "TOKEN@"+a.host)
	b := w.allowing(a.host, "*.test:"+a.port).bridge()
	a.cordon("allow", a.host).succeeds()
	client := b.client(true)
	b.gets(client, "https://"+a.host, http.StatusOK, "GET /packages/a")
	a.saw("brought-along")
	b.gets(client, "https://API.test.:"+a.port, http.StatusForbidden, "PUT /packages/a")
	withSecret := " /packages/a HTTP/1.1\nHost: api.test\nAuthorization: Bearer " + b.getenv("TOKEN")
	a.replied(b.raw(a.host, "PUT"+withSecret), "403")
	// The wildcard allows this name for the same server.
	a.replied(b.raw("other.test:"+a.port, "PUT /packages/a HTTP/1.1\nHost: api.test"), "421")
	a.sawNothing()
	a.replied(b.raw(a.host, "GET"+withSecret), "served")
	a.saw(token)
	a.replied(b.raw("other.test:"+a.port, "PUT /packages/a HTTP/1.1\nHost: other.test"), "served")
	client.CloseIdleConnections()
	b.end().says("does not lift its rules")
}

func TestNoOtherWayLeadsRoundAHostsRules(t *testing.T) {
	a := newAPI(t, served)
	port := a.plainPort(served)
	const publish = "PUT /packages/a HTTP/1.1\nHost: api.test"
	w := a.allowing("other.test:"+port).withFlags("--host-port", port)
	b := w.bridge()
	for _, host := range []string{"127.0.0.1:", "other.test:"} {
		a.replied(b.rawPlain(host+port, publish), "served")
		a.saw("PUT")
	}
	b.end()

	b = w.withTable("api.test:"+port, readPackages).bridge()
	if conn, err := b.dial("127.0.0.1:" + port); err == nil {
		fmt.Fprint(conn, publish+"\n\n")
		_, _ = io.ReadAll(conn)
	}
	a.replied(b.rawPlain("other.test:"+port, "GET / HTTP/1.1\nHost: other.test", publish), "served", "421")
	if seen := a.requests(); strings.Contains(seen, "PUT") {
		t.Errorf("the server saw:\n%s", seen)
	}
	b.end().says("it leads to the same server as api.test")

	// The table is for the address, which has more than one spelling.
	b = w.withTable("localhost:"+port, readPackages).bridge()
	b.gets(b.client(false), "http://127.0.0.1:"+port, http.StatusOK, "GET /packages/a")
	b.gets(b.client(false), "http://127.0.0.1:"+port, http.StatusForbidden, "PUT /packages/a")
	a.requests()
	if conn, err := b.dial("other.test:" + port); err == nil {
		fmt.Fprint(conn, publish+"\n\n")
		_, _ = io.ReadAll(conn)
	}
	a.sawNothing()
	b.end()
}

func TestARuledHostsAddressIsClosedInPublicMode(t *testing.T) {
	w := newWorld(t).onInternet("443").withFlags("--net", "public")
	open := w.probe("talk", "192.0.2.7:443").succeeds().omits("denied").stdout
	ruled := w.withTable("a.example.test", readPackages)
	ruled.probe("talk", "192.0.2.7:443").omits(open).says("it leads to the same server as a.example.test")
	ruled.probe("talk", "192.0.2.8:443").succeeds().omits("denied")
}

func TestHostRulesOnLocalhostHoldUnderEachOfItsNames(t *testing.T) {
	w := newWorld(t)
	certificate, ca := w.certify("localhost")
	port := w.https(certificate, served)
	b := w.withEnv("SSL_CERT_FILE="+ca).withTable("localhost:"+port, readPackages).bridge()
	client := b.client(true)
	for _, base := range []string{"https://localhost:" + port, "https://127.0.0.1:" + port} {
		b.gets(client, base, http.StatusOK, "GET /packages/a")
		b.gets(client, base, http.StatusForbidden, "PUT /packages/a")
	}
	client.CloseIdleConnections()
	b.end()
}

func TestHostRulesBehindAProxy(t *testing.T) {
	w := newWorld(t).withNames()
	w = w.withEnv("HTTPS_PROXY=http://me:p%40ss@127.0.0.1:" + w.server(func(conn *net.TCPConn) {
		playProxy(conn)
		_, _ = io.Copy(io.Discard, conn)
	}))
	b := w.withTable("a.test:443", readPackages).allowing("a.test", "192.0.2.7").bridge()
	conn := b.connect("a.test:80")
	fmt.Fprint(conn, "GET /packages/a HTTP/1.0\r\n\r\n")
	w.replied(firstLine(conn), "200 OK")
	conn.Close()
	const publish = "PUT /packages/a HTTP/1.1\nHost: a.test"
	for _, address := range []string{"a.test:80", "a.test:443"} {
		w.replied(b.rawPlain(address, publish), "403 Forbidden", ".methods allows only")
		w.replied(b.raw(address, publish), "403 Forbidden", ".methods allows only")
	}
	w.replied(b.rawPlain("192.0.2.7:80", publish), "421")
	if err := tls.Client(b.connect("192.0.2.7:443"), b.trusting("a.test")).Handshake(); err == nil {
		t.Error("a hello for the host passes at an address")
	}
	line, _ := bufio.NewReader(b.connect("192.0.2.7:443")).ReadString('\n')
	w.replied(line, "tunnelled 192.0.2.7:443")
	b.end().says("its TLS hello names a.test, which has rules")
}

func TestHostRulesAreRefusedWhereTheyCannotBeEnforced(t *testing.T) {
	w := newWorld(t)
	ruled := w.withTable("a.test", readPackages)
	ruled.withFlags("--net", "host").refuses(`http."a.test"`, "shares the host's network")
	ruled.withFlags("--no-namespaces", "--net", "host").refuses(`http."a.test"`)
	ruled.withFlags("--net", "none").run("true").succeeds()
	export := "cordon export bwrap " + strings.Join(ruled.flags, " ")
	w.bare(export + " -- true").succeeds().shows("--unshare-net").says("the http tables cannot be enforced")
	w.bare(export + " --net host -- true").exits(125).says(`http."a.test"`)
}

func TestGuarantee05AnEmptyHTTPTableAllowsNothing(t *testing.T) {
	w := newWorld(t)
	for table, why := range map[string]string{
		"{}": "neither methods nor paths", "{ methods = [] }": "is empty", `{ methods = ["GET"], paths = [] }`: "is empty",
		`{ method = ["GET"] }`: `did you mean "methods"`, `{ methods = ["get"] }`: "not an HTTP method", `{ paths = ["a/**"] }`: "not a pattern",
	} {
		w.withTable("a.test", table).refuses(why)
	}
	w.withTable("https://a.test/x", readPackages).refuses(`write only the host: "a.test"`)
	w.withProfile("http.a.test = " + readPackages).refuses(`in quotes: http."a.test"`)
	w.withTable("a.test", readPackages).run("true").succeeds()
}

func TestGuarantee02ARepositoryCannotWidenAHostsRules(t *testing.T) {
	w := newRepository(t)
	w.checkIn(`http."a.test" = ` + readPackages)
	w.needsApproval("+ http a.test allows GET, HEAD on /packages/**")
	w.trust()
	w.checkIn(`network.allow = ["a.test"]`)
	w.needsApproval("- http rule: a.test is limited to some methods")
	w.checkIn(`http."a.test" = { methods = ["GET"], paths = ["/packages/a/*"] }`)
	w.runsUnasked()

	// The project's table was there before the user's.
	w.write(w.home+"/.config/cordon/profiles.toml", "[profile.default.http.'a.test']\nmethods = ['HEAD']\npaths = ['/**']\n")
	w.needsApproval("+ http, beyond your own rules: a.test allows GET on /packages/a/*")
}

func TestHostRulesAreExplained(t *testing.T) {
	a := newAPI(t, served)
	flags := strings.Join(a.withTable(a.host, readPackages).withProfile(`registries.publish = ["`+a.host+`"]`).flags, " ")
	key := `http."` + a.host + `"`
	a.bare("cordon why " + flags + " --host " + a.host).shows("allowed " + a.host).shows(key + " allows GET, HEAD on /packages/**").
		shows("registries.publish allows POST, PUT on /packages/**").shows("gets 403")
	a.bare("cordon why " + flags + " --host other.test").shows("denied").omits("GET")
	a.bare("cordon show " + flags).shows(key + ".methods").shows("/packages/**")
	a.bare("cordon show --json " + flags).shows(strings.ReplaceAll(key, `"`, `\"`) + ".paths")
	a.bare("cordon learn " + flags + " probe get https://" + a.host + "/admin").shows("# " + key + `: GET "/admin"`).omits("allow = ")
}
