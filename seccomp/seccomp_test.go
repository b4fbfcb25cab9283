package seccomp

import (
	"encoding/binary"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"cordon/seccomp/internal/prelude"
	"cordon/seccomp/internal/tables"
)

const absent = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)

// machine interprets a filter, so that both architectures are tested on either.
type machine struct {
	vm   *bpf.VM
	arch uint32
}

func newMachine(t *testing.T, arch uint32, filter []byte) machine {
	t.Helper()
	var program []bpf.Instruction
	for b := range slices.Chunk(filter, prelude.InstructionSize) {
		raw := bpf.RawInstruction{Op: binary.LittleEndian.Uint16(b), Jt: b[2], Jf: b[3], K: binary.LittleEndian.Uint32(b[4:])}
		program = append(program, raw.Disassemble())
	}
	vm, err := bpf.NewVM(program)
	if err != nil {
		t.Fatal(err)
	}
	return machine{vm, arch}
}

func (m machine) verdict(number uint32, args ...uint64) uint32 {
	// The interpreter loads each word as big-endian.
	data := make([]byte, 64)
	binary.BigEndian.PutUint32(data, number)
	binary.BigEndian.PutUint32(data[4:], m.arch)
	for i, arg := range args {
		binary.BigEndian.PutUint32(data[16+8*i:], uint32(arg))
		binary.BigEndian.PutUint32(data[20+8*i:], uint32(arg>>32))
	}
	verdict, _ := m.vm.Run(data)
	return uint32(verdict)
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func eachArchitecture(t *testing.T, test func(t *testing.T, m machine, numbers map[string]uint32)) {
	for name, arch := range map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64} {
		t.Run(name, func(t *testing.T) {
			numbers := map[string]uint32{}
			for _, m := range regexp.MustCompile(`(\w+) (\d+)`).FindAllStringSubmatch(string(read(t, "filters/numbers_"+name+".txt")), -1) {
				n, _ := strconv.Atoi(m[2])
				numbers[m[1]] = uint32(n)
			}
			test(t, newMachine(t, arch, read(t, "filters/default_"+name+".bpf")), numbers)
		})
	}
}

func TestFiltersMatchTheGroups(t *testing.T) {
	eachArchitecture(t, func(t *testing.T, m machine, numbers map[string]uint32) {
		want := map[uint32]uint32{}
		for _, group := range tables.Groups {
			for _, call := range group.Calls() {
				n, exists := numbers[call]
				if _, twice := want[n]; !exists && m.arch == unix.AUDIT_ARCH_X86_64 || exists && twice {
					t.Errorf("%s has no number, or is in two groups", call)
				}
				if exists {
					want[n] = map[tables.Class]uint32{
						tables.Required: prelude.Allow, tables.Allowed: prelude.Allow, tables.Absent: absent,
						tables.Checked: prelude.Refuse, tables.Refused: prelude.Refuse, tables.Forbidden: prelude.Refuse,
					}[group.Class]
				}
			}
		}
		for n := range uint32(2048) {
			verdict, named := want[n]
			if !named {
				verdict = absent
			}
			// No exception matches this argument.
			if got := m.verdict(n, 0x7fffffff); got != verdict {
				t.Errorf("syscall %d gets %#x, want %#x", n, got, verdict)
			}
		}
	})
}

func TestFiltersMatchTheExceptions(t *testing.T) {
	eachArchitecture(t, func(t *testing.T, m machine, numbers map[string]uint32) {
		for _, e := range tables.Exceptions() {
			want := prelude.Refuse
			if e.Allow {
				want = prelude.Allow
			}
			for _, unmasked := range []uint64{0, ^uint64(0)} {
				args := make([]uint64, 6)
				for _, match := range e.When {
					args[match.Arg] = match.Value | unmasked&^match.Mask
				}
				if got := m.verdict(numbers[e.Call], args...); got != want {
					t.Errorf("%s%#x gets %#x, want %#x", e.Call, args, got, want)
				}
			}
		}
	})
}

func TestForeignABIsAreRefusedWhateverAProfileAllows(t *testing.T) {
	filter, err := New(Options{Allow: []string{"@io_uring", "@keyring", "bpf"}, NoAsync: true})
	if err != nil {
		t.Fatal(err)
	}
	for _, arch := range []uint32{unix.AUDIT_ARCH_I386, unix.AUDIT_ARCH_ARM} {
		foreign := []machine{newMachine(t, arch, filter), newMachine(t, arch, read(t, "filters/default_arm64.bpf"))}
		for n := range uint32(1024) {
			if foreign[0].verdict(n) != prelude.Refuse || foreign[1].verdict(n) != prelude.Refuse {
				t.Fatalf("syscall %d of ABI %#x is not refused", n, arch)
			}
		}
	}
}

func TestOptions(t *testing.T) {
	filter, err := New(Options{Allow: []string{"@io_uring", "read"}, Deny: []string{"io_uring_register", "@debug", "clone3"}, NoAsync: true})
	if err != nil {
		t.Fatal(err)
	}
	m := newMachine(t, auditArch(), filter)
	for _, c := range []struct {
		number, want uint32
		args         []uint64
	}{
		{unix.SYS_IO_URING_SETUP, prelude.Allow, nil},
		{unix.SYS_IO_URING_REGISTER, prelude.Refuse, nil},
		{unix.SYS_PTRACE, prelude.Refuse, nil},
		{unix.SYS_CLONE3, absent, nil},
		{unix.SYS_BPF, prelude.Refuse, nil},
		{unix.SYS_FCNTL, prelude.Allow, []uint64{0, unix.F_SETFL, unix.O_NONBLOCK}},
		{unix.SYS_FCNTL, prelude.Refuse, []uint64{0, unix.F_SETFL, unix.O_NONBLOCK | unix.O_ASYNC}},
		{unix.SYS_IOCTL, prelude.Refuse, []uint64{0, unix.TIOCSTI}},
	} {
		if got := m.verdict(c.number, c.args...); got != c.want {
			t.Errorf("syscall %d%v gets %#x, want %#x", c.number, c.args, got, c.want)
		}
	}
}

func TestManualListsEveryGroup(t *testing.T) {
	manual := string(read(t, "../docs/profiles.md"))
	for _, group := range tables.Groups {
		if !strings.Contains(manual, "`@"+group.Name+"`") {
			t.Errorf("docs/profiles.md does not mention @%s", group.Name)
		}
	}
}

func TestRulesAllowWhatTheFilterDoes(t *testing.T) {
	o := Options{Allow: []string{"@bpf"}, Deny: []string{"@debug", "socketpair"}}
	filter, filterErr := New(o)
	rules, err := o.Rules()
	if err != nil || filterErr != nil {
		t.Fatal(err, filterErr)
	}
	m := newMachine(t, auditArch(), filter)
	values := []uint64{0, 1, 2, 6, 16, 0x5400, unix.TIOCSTI, unix.TIOCSTI + 1, unix.TIOCSTI | 1<<32, unix.TIOCLINUX, unix.TIOCSETD, unix.CLONE_NEWUSER, 0xffffffff}
	for line := range strings.Lines(strings.TrimSpace(numbers())) {
		call, _, _ := strings.Cut(line, " ")
		number, found := Number(call)
		if !found {
			t.Fatalf("%s has no number", call)
		}
		own := slices.DeleteFunc(slices.Clone(rules), func(r Rule) bool { return !slices.Contains(r.Calls, call) })
		for i := range len(values) * len(values) * 2 {
			args := []uint64{values[i%len(values)], values[i/len(values)%len(values)], uint64(i / len(values) / len(values) * 6)}
			verdicts := map[bool]bool{}
			for _, r := range own {
				if !slices.ContainsFunc(r.When, func(c Condition) bool { return args[c.Arg]&c.Mask != c.Value }) {
					verdicts[r.Allow] = true
				}
			}
			if len(verdicts) > 1 || verdicts[true] != (m.verdict(number, args...) == prelude.Allow) {
				t.Fatalf("%s%#x: the rules say %v", call, args, verdicts)
			}
		}
	}
}
