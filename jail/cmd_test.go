package jail_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"cordon/jail"
	"cordon/profiles"
)

func init() {
	// The main thread never exits, so keep test goroutines off it.
	runtime.LockOSThread()
}

func TestMain(m *testing.M) {
	jail.Init()
	home, err := os.MkdirTemp("", "cordon")
	if err := errors.Join(err, os.Setenv("HOME", home), os.Unsetenv("XDG_CONFIG_HOME"), os.Unsetenv("XDG_STATE_HOME")); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(home)
	m.Run()
}

func shell(ctx context.Context, t *testing.T, script string) *jail.Cmd {
	t.Helper()
	policy, err := profiles.Load(profiles.Options{NoProject: true, NoAuto: true})
	if err != nil {
		t.Fatal(err)
	}
	cmd := jail.CommandContext(ctx, policy, "sh", "-c", script)
	cmd.Dir, cmd.Env = t.TempDir(), []string{"HOME=" + t.TempDir(), "PATH=/usr/bin:/bin"}
	return cmd
}

// connect gives the command pipes, and returns our ends.
func connect(t *testing.T, cmd *jail.Cmd) (io.Writer, *bufio.Reader) {
	t.Helper()
	inR, inW, inErr := os.Pipe()
	outR, outW, outErr := os.Pipe()
	if err := errors.Join(inErr, outErr, outR.SetDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(inR.Close(), inW.Close(), outR.Close(), outW.Close()) })
	cmd.Stdin, cmd.Stdout = inR, outW
	return inW, bufio.NewReader(outR)
}

func exitCode(err error) int {
	if e, ok := errors.AsType[*jail.ExitError](err); ok {
		return e.ExitCode()
	}
	return -1
}

func TestStreamsAndStatus(t *testing.T) {
	cmd := shell(t.Context(), t, "cat; echo problem >&2; exit 3")
	var stderr strings.Builder
	input := strings.Repeat("input ", 100_000)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if string(out) != input || stderr.String() != "problem\n" || exitCode(err) != 3 {
		t.Errorf("got %d bytes, %q, %v", len(out), stderr.String(), err)
	}
	if cmd.Start() == nil || !errors.Is(cmd.Signal(syscall.SIGTERM), os.ErrProcessDone) {
		t.Error("a finished command can be started or signalled")
	}
}

func TestJailOutlivesTheThreadThatStartedIt(t *testing.T) {
	cmd := shell(t.Context(), t, "read line; echo $line")
	in, out := connect(t, cmd)
	var thread int
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		thread = syscall.Gettid()
		started <- cmd.Start()
	}()
	if err := <-started; err != nil {
		t.Fatal(err)
	}
	for syscall.Tgkill(os.Getpid(), thread, 0) == nil {
		time.Sleep(time.Millisecond)
	}
	fmt.Fprintln(in, "alive")
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	if line, _ := out.ReadString('\n'); line != "alive\n" {
		t.Errorf("got %q", line)
	}
}

func TestSignalAndContext(t *testing.T) {
	for want, stop := range map[int]func(*jail.Cmd, context.CancelFunc){
		9:   func(cmd *jail.Cmd, _ context.CancelFunc) { _ = cmd.Signal(syscall.SIGTERM) },
		137: func(_ *jail.Cmd, cancel context.CancelFunc) { cancel() },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		cmd := shell(ctx, t, "trap 'exit 9' TERM; echo ready; sleep 999 & wait")
		_, out := connect(t, cmd)
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		if _, err := out.ReadString('\n'); err != nil {
			t.Fatal(err)
		}
		stop(cmd, cancel)
		if err := cmd.Wait(); exitCode(err) != want {
			t.Errorf("got %v, want status %d", err, want)
		}
	}
}

// Another jail in the same workspace could do this between planning and mounting.
func TestGuarantee08LinkThatAppearsAfterPlanningIsNotFollowed(t *testing.T) {
	for _, swap := range []bool{false, true} {
		out, private := t.TempDir()+"/out", t.TempDir()
		cmd := shell(t.Context(), t, "cat "+out+"/inner/file")
		for _, dir := range []string{out, private} {
			if err := errors.Join(os.MkdirAll(dir+"/inner", 0o755), os.WriteFile(dir+"/inner/file", []byte(dir), 0o644)); err != nil {
				t.Fatal(err)
			}
		}
		cmd.Policy.Files.Read.Add(out + "/inner")
		cmd.Planned = func(*jail.Plan) {
			if swap {
				_ = errors.Join(os.Rename(out, out+".old"), os.Symlink(private, out))
			}
		}
		if got, err := cmd.Output(); swap && (err == nil || len(got) > 0) || !swap && string(got) != out {
			t.Errorf("with swap %t: %q, %v", swap, got, err)
		}
	}
}

func TestRefusalCarriesHintAndStatus(t *testing.T) {
	for want, spoil := range map[int]func(*jail.Cmd){
		125: func(cmd *jail.Cmd) { cmd.Policy.Network.Mode = "open" },
		127: func(cmd *jail.Cmd) { cmd.Policy = &profiles.Policy{} },
	} {
		cmd := shell(t.Context(), t, "true")
		cmd.Env = []string{}
		spoil(cmd)
		var refusal interface {
			Hint() string
			ExitCode() int
		}
		if err := cmd.Run(); !errors.As(err, &refusal) || refusal.ExitCode() != want || refusal.Hint() == "" {
			t.Errorf("got %v, want status %d and a hint", err, want)
		}
	}
}

func TestManyJailsAtOnceLeakNoDescriptors(t *testing.T) {
	count := func() int {
		entries, _ := os.ReadDir("/proc/self/fd")
		return len(entries)
	}
	round := func() {
		var wg sync.WaitGroup
		for i := range 16 {
			cmd := shell(t.Context(), t, fmt.Sprint("echo ", i))
			if i%4 == 0 {
				cmd.Workspace = "/"
			}
			wg.Go(func() {
				if out, err := cmd.Output(); (i%4 == 0) != (err != nil) || err == nil && string(out) != fmt.Sprintln(i) {
					t.Errorf("jail %d: %q, %v", i, out, err)
				}
			})
		}
		wg.Wait()
	}
	round()
	before := count()
	round()
	if after := count(); after > before {
		t.Errorf("%d descriptors before, %d after", before, after)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestFailedStartReadsNoInput(t *testing.T) {
	cmd := shell(t.Context(), t, "")
	input := strings.NewReader("unread")
	// These two cannot be compared.
	out := struct{ io.Writer }{writerFunc(io.Discard.Write)}
	cmd.Args, cmd.Stdin, cmd.Stdout, cmd.Stderr = []string{"no-such-command"}, input, out, out
	if err := cmd.Start(); err == nil || input.Len() != len("unread") {
		t.Errorf("got %v, with %d bytes left", err, input.Len())
	}
}

func TestCancelBeforeTheCommandStarts(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := shell(ctx, t, "true").Start(); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestARefusedPolicyNeverRuns(t *testing.T) {
	for _, refusal := range []error{nil, errors.New("not approved")} {
		cmd := shell(t.Context(), t, "touch ran")
		policy := cmd.Policy
		cmd.Policy = nil
		cmd.LoadPolicy = func() (*profiles.Policy, error) { return policy, refusal }
		first, second := cmd.Run(), cmd.Run()
		_, missing := os.Stat(cmd.Dir + "/ran")
		if !errors.Is(first, refusal) || second == nil || (missing == nil) != (refusal == nil) {
			t.Errorf("with the refusal %v: %v, then %v; %v", refusal, first, second, missing)
		}
	}
	cmd := shell(t.Context(), t, "true")
	cmd.Policy = nil
	cmd.LoadPolicy = func() (*profiles.Policy, error) { return nil, nil }
	if cmd.Run() == nil {
		t.Error("a command ran without a policy")
	}
}

func TestAFailedWriteIsReported(t *testing.T) {
	full := errors.New("full")
	cmd := shell(t.Context(), t, "echo once")
	cmd.Stdout = writerFunc(func([]byte) (int, error) { return 0, full })
	if err := cmd.Run(); !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
}
