package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"cordon/internal/control"
	"cordon/internal/linux/terminal"
	"cordon/internal/proxy/endpoint"
	"cordon/internal/text"
)

// settleTime passes, with no key typed, between two questions. It is longer than a held key takes to repeat.
const settleTime = 750 * time.Millisecond

var errQuit = errors.New("the user has quit")

// offer is a rule that a key can add to a jail.
type offer struct {
	jail          control.Jail
	root, project string
	rule          endpoint.Rule
	// deadline is zero unless connections wait.
	deadline time.Time
	order    int
}

func (o offer) same(other offer) bool { return o.jail == other.jail && o.rule == other.rule }

func (o offer) waits() bool { return !o.deadline.IsZero() }

func compareOffers(a, b offer) int {
	if a.waits() != b.waits() {
		return b.deadline.Compare(a.deadline)
	}
	return cmp.Or(a.deadline.Compare(b.deadline), strings.Compare(a.jail.ID, b.jail.ID), cmp.Compare(a.order, b.order))
}

// prompt is the question at the bottom of the screen.
type prompt struct {
	// wanted is false without a terminal.
	wanted   bool
	keyboard terminal.Keyboard
	// current is what a key would answer now.
	current *offer
	// quietUntil is when the next question may appear.
	quietUntil time.Time
	// exposed is why the terminal is not to be asked at, as of checked.
	exposed error
	checked time.Time
}

func (p *prompt) draw() {
	o := p.current
	fmt.Fprintf(os.Stderr, "Allow %s in %s? [o]nce, [a]lways, [r]efuse: ", o.rule, text.Escape(o.root))
}

// finish ends the question's line.
func (p *prompt) finish(outcome string) {
	if p.current != nil {
		fmt.Fprintln(os.Stderr, text.Escape(outcome))
		p.current = nil
		p.quietUntil = time.Now().Add(settleTime)
	}
}

// printAbove keeps the question, unchanged, as the last line.
func (p *prompt) printAbove(line string) error {
	if p.current != nil {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
		defer p.draw()
	}
	return outputLines(line)
}

// close gives the terminal back as it was.
func (p *prompt) close() {
	p.finish("")
	p.keyboard.Release()
}

// mayAsk looks again if its last look is older than age. It says so when a jail has come to share the terminal.
func (p *prompt) mayAsk(age time.Duration) bool {
	if time.Since(p.checked) < age {
		return p.exposed == nil
	}
	was := p.exposed
	p.exposed, p.checked = checkTerminal(), time.Now()
	if p.exposed != nil && was == nil {
		p.finish("withdrawn")
		warn("nothing is asked here, since " + p.exposed.Error() + "; use another terminal")
	}
	return p.exposed == nil
}

// converse takes up to a beat. It shows or withdraws a question, and acts on a key.
func (w *watcher) converse() error {
	p, offers := &w.prompt, w.offers()
	// Looking is costly, so an idle watcher leaves it until there is something to ask.
	isIdle := len(offers) == 0 && p.exposed == nil && !p.checked.IsZero()
	if !p.wanted || !p.keyboard.InForeground() || !isIdle && !p.mayAsk(2*lookEvery) {
		p.close()
	} else if err := p.keyboard.Take(); err != nil {
		return errQuit
	} else {
		p.choose(offers)
	}

	typed, err := p.keyboard.Read(beat)
	// One key, perhaps with Enter. A paste or an arrow's sequence is none.
	switch key := strings.TrimRight(typed, "\r\n"); {
	case err != nil, key == "q", key == "\x04":
		return errQuit
	case key == "":
	case p.current == nil:
		p.quietUntil = time.Now().Add(settleTime)
	case slices.Contains([]string{"o", "y", "a", "r", "n"}, key) && p.mayAsk(0):
		p.finish(w.answer(*p.current, key))
	}
	return nil
}

// choose never puts one question in another's place: the old one is withdrawn, and a pause follows.
func (p *prompt) choose(offers []offer) {
	switch {
	case p.current == nil:
		if len(offers) > 0 && time.Now().After(p.quietUntil) && p.mayAsk(0) {
			p.current = &offers[0]
			p.keyboard.Discard()
			p.draw()
		}
	case !slices.ContainsFunc(offers, p.current.same):
		p.finish("withdrawn")
	case offers[0].waits() && !slices.ContainsFunc(offers, func(o offer) bool { return o.waits() && o.same(*p.current) }):
		p.finish("put off, since a connection waits")
	}
}

// answer returns what came of it.
func (w *watcher) answer(o offer, key string) string {
	if j := w.jails[o.jail]; j != nil {
		j.answered = append(j.answered, o.rule.String())
	}
	if err := checkGrants([]endpoint.Rule{o.rule}, nil); err != nil && (key == "a" || key == "o" || key == "y") {
		return "failed: " + err.Error()
	}
	var err error
	var done string
	switch key {
	case "a":
		done = "allowed always; to take it back: cordon allow --forget " + text.ShellWord(o.rule.String())
		if _, err = control.Send(control.Find(w.store.ControlDir(o.root)), control.AllowRequest(o.rule)); err == nil {
			err = w.store.SetHost(o.project, o.rule.String(), true)
		}
	case "o", "y":
		done = "allowed in this run"
		_, err = o.jail.Ask(control.AllowRequest(o.rule))
	default:
		done = "refused"
		_, err = o.jail.Ask(control.RefuseRequest(o.rule))
	}
	if err != nil {
		return "failed: " + err.Error()
	}
	return done
}
