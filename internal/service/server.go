package service

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

const (
	// maxCalls are served at once, and the next waits.
	maxCalls = 64
	maxArgs  = 64
	// maxArg is also the size of the input's buffer.
	maxArg = 8 << 10
)

// Server is the supervisor's end. The jail can write its directory, so only a pipe that is found there by name is used.
type Server struct {
	dir      int
	calls    *os.File
	handlers map[Name]Handler
	stop     func()
	serving  sync.WaitGroup
}

// Serve takes over the descriptor of the scripts' directory.
func Serve(dir int, handlers map[Name]Handler) (s *Server, err error) {
	s = &Server{dir: dir, handlers: handlers}
	_ = unix.Mknodat(dir, "calls", unix.S_IFIFO|0o600, 0)
	// Open for writing too, so that it does not end with each request.
	if s.calls, err = linux.OpenFIFO(s.dir, "calls", unix.O_RDWR); err != nil {
		unix.Close(dir)
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.serving.Go(func() { s.accept(ctx) })
	return s, nil
}

// Close ends the calls under way, and waits for their handlers. A nil Server is closed already.
func (s *Server) Close() {
	if s != nil {
		s.stop()
		s.calls.Close()
		s.serving.Wait()
		unix.Close(s.dir)
	}
}

func (s *Server) accept(ctx context.Context) {
	slots := make(chan struct{}, maxCalls)
	for lines := bufio.NewReader(s.calls); ctx.Err() == nil; {
		line, _, err := lines.ReadLine()
		if err != nil {
			return
		}
		pid, err := strconv.ParseUint(string(line), 10, 32)
		if err != nil {
			continue
		}
		slots <- struct{}{}
		s.serving.Go(func() {
			s.serve(ctx, fmt.Sprintf("call-%d", pid))
			<-slots
		})
	}
}

// take also removes the pipe's name, so that a caller that is killed leaves nothing behind.
func (s *Server) take(name string, flags int) (*os.File, error) {
	pipe, err := linux.OpenFIFO(s.dir, name, flags)
	if err == nil {
		_ = unix.Unlinkat(s.dir, name, 0)
	}
	return pipe, err
}

func (s *Server) serve(ctx context.Context, name string) {
	in, inErr := s.take(name+".in", unix.O_RDONLY)
	out, outErr := s.take(name+".out", unix.O_WRONLY)
	end, endErr := s.take(name+".end", unix.O_WRONLY)
	hangUp := func() {
		in.Close()
		out.Close()
		end.Close()
	}
	defer hangUp()
	if errors.Join(inErr, outErr, endErr) != nil {
		return
	}
	Widen(in)
	Widen(out)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, hangUp)
	go func() {
		awaitNoReader(end)
		cancel()
	}()

	request := bufio.NewReaderSize(in, maxArg)
	c := &Call{Output: struct{ io.Writer }{out}, end: end}
	c.Input = input{request, sync.OnceFunc(func() { c.send("input") })}
	c.send("open")
	err := s.dispatch(ctx, c, request)
	out.Close()
	c.finish(err)
}

// PipeSize is what a pipe for bulk data holds.
const PipeSize = 256 << 10

// Widen lets the two ends of a pipe take turns less often. If the user's allowance is used up, the pipe stays as it is.
func Widen(pipe io.Closer) {
	if file, ok := pipe.(syscall.Conn); ok {
		if conn, err := file.SyscallConn(); err == nil {
			_ = conn.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, PipeSize) })
		}
	}
}

// awaitNoReader takes a pipe's writing end. It also returns when that is closed.
func awaitNoReader(pipe *os.File) {
	conn, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = conn.Read(func(fd uintptr) bool {
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd)}}, 0)
		return n > 0
	})
}

func (s *Server) dispatch(ctx context.Context, c *Call, request *bufio.Reader) error {
	args, err := readArgs(request)
	if err != nil {
		return err
	}
	handle := s.handlers[Name(args[0])]
	if handle == nil {
		return fmt.Errorf("the jail has not been granted the service %.40q", args[0])
	}
	c.Args = args[1:]
	return handle(ctx, c)
}

// readArgs reads a count, and then that many words. Each ends in a NUL.
func readArgs(request *bufio.Reader) (args []string, err error) {
	for count := 1; len(args) <= count; {
		word, err := request.ReadSlice(0)
		if err != nil {
			return nil, errors.New("the request has an argument that is too long, or cut short")
		}
		args = append(args, string(word[:len(word)-1]))
		if count, _ = strconv.Atoi(args[0]); count < 1 || count > maxArgs {
			return nil, fmt.Errorf("a request has 1 to %d arguments", maxArgs)
		}
	}
	return args[1:], nil
}
