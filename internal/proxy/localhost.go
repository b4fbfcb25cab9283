package proxy

import (
	"sync"
	"time"

	"cordon/internal/proxy/endpoint"
)

// Voice is how the proxy tells the user about the jail's localhost.
type Voice struct {
	// RunID is for the commands that it suggests.
	RunID string
	// SayNow reports whether the screen was free for a line.
	SayNow func(line string) bool
}

// localhost is what the proxy knows of the jail's own loopback. Its mu comes before the proxy's.
type localhost struct {
	mu      sync.Mutex
	voice   Voice
	timer   *time.Timer
	stopped bool
	tables  jailTables
	// sockets is how many the jail had at lastLook.
	sockets  int
	lastLook time.Time

	refusals refusals
	servers  servers
}

// The kernel reports neither a new listener nor its end, so the proxy looks.
const lookInterval = 400 * time.Millisecond

// WatchLocalhost is for when the command runs. One that ends soon is never looked at.
func (p *Proxy) WatchLocalhost(v Voice) {
	l := &p.localhost
	l.mu.Lock()
	defer l.mu.Unlock()
	l.voice = v
	l.timer = time.AfterFunc(lookInterval, p.lookAtLocalhost)
}

func (p *Proxy) lookAtLocalhost() {
	const (
		// One socket can take another's place, and leave their number the same.
		longestPause = 5 * time.Second
		// The jail can make its tables long. This keeps reading them to a hundredth of the time.
		restPerWork, longestRest = 100, 10 * time.Second
	)
	l := &p.localhost
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped {
		return
	}
	// The servers of such a jail are on the host's loopback already, so none needs announcing.
	if b := p.brokered; b != nil {
		p.reviewRefusals(b.hasServed)
		l.timer.Reset(lookInterval)
		return
	}
	now := time.Now()
	sockets := p.socketsInJail()
	mayDiffer := sockets != l.sockets || sockets > 0 && now.Sub(l.lastLook) > longestPause
	if mayDiffer || l.servers.waiting || l.refusals.waiting {
		l.sockets, l.lastLook = sockets, now
		table := l.tables.read(p.channel.procDir())
		p.reviewRefusals(table.served())
		p.reviewServers(p.serversIn(table), now)
	}
	l.timer.Reset(max(lookInterval, min(restPerWork*time.Since(now), longestRest)))
}

// socketsInJail leaves out the proxy's listeners. It costs a hundredth of reading the tables.
func (p *Proxy) socketsInJail() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return countSockets(p.channel.procDir()) - len(p.listeners)
}

// stopWatchingLocalhost is for when the jail has ended. It returns what the user could not be told at the time.
func (p *Proxy) stopWatchingLocalhost() (untold []string) {
	l := &p.localhost
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopped = true
	if l.timer != nil {
		l.timer.Stop()
	}
	p.explainRefusedPorts()
	l.tables.close()
	return l.servers.summary(p.Published())
}

// Note adds a line to $CORDON_DENIALS. The caller bounds how often.
func (p *Proxy) Note(line string) {
	// Until Start has let go of mu, init's answers are Start's.
	p.mu.Lock()
	defer p.mu.Unlock()
	p.denials.mu.Lock()
	defer p.denials.mu.Unlock()
	p.denials.write(line)
}

// isEphemeral is true of the ports from which a new network namespace serves those who ask for any.
func isEphemeral(port endpoint.Port) bool { return port >= 32768 && port <= 60999 }
