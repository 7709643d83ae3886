// Package child runs a job in a second copy of this program, within limits of time and
// memory. Go can stop a process at any point, and cannot stop a goroutine.
package child

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"syscall"
	"time"
)

// marker is the variable that makes a process a child. It holds the input's length and the
// limit of memory.
const marker = "WASMBUS_CHILD_PROCESS"

// These exit statuses are apart from the Go runtime's, which is 2.
const (
	statusFailed   = 10
	statusNoMemory = 11
)

// Run's errors wrap one of these, unless it was the job that failed.
var (
	ErrNotStarted = errors.New("its process could not be started")
	ErrTime       = errors.New("it ran out of time")
	ErrMemory     = errors.New("it ran out of memory")
	ErrPanic      = errors.New("it gave up")
	ErrDied       = errors.New("its process died")
)

// Limits bound one job.
type Limits struct {
	Time   time.Duration
	Memory int64
}

// A Job is the work of a child.
type Job func(arg string, input []byte) error

// Run has a child do the job that this program gives to [Serve].
func Run(limits Limits, arg string, input []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), limits.Time)
	defer cancel()
	program := "/proc/self/exe" // which is still this version after an upgrade
	if runtime.GOOS != "linux" {
		program, _ = os.Executable() // without it, Start fails
	}
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, program, arg)
	cmd.Env = append(os.Environ(), fmt.Sprintf("%s=%d %d", marker, len(input), limits.Memory))
	cmd.Stdout, cmd.Stderr = &output, &output
	// The pipe stays open after the input, so the child notices if this process goes.
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	_, _ = pipe.Write(input) // if it fails, Wait says why
	err = cmd.Wait()

	switch status := cmd.ProcessState.ExitCode(); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ErrTime
	case status == statusNoMemory:
		return ErrMemory
	case status == statusFailed:
		return errors.New(output.String())
	}
	switch reason, _, _ := strings.Cut(output.String(), "\n"); {
	case strings.HasPrefix(reason, "panic: "):
		return fmt.Errorf("%w: %s", ErrPanic, strings.TrimPrefix(reason, "panic: "))
	case reason != "":
		return fmt.Errorf("%w (%s)", ErrDied, reason)
	}
	return fmt.Errorf("%w (%w)", ErrDied, err)
}

// Serve does the job and exits if this process is a child. Otherwise it returns at once.
func Serve(job Job) {
	var size, memory int64
	if _, err := fmt.Sscan(os.Getenv(marker), &size, &memory); err != nil || len(os.Args) != 2 {
		return
	}
	// What a terminal or a service manager signals to the whole group is for the parent.
	signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// When memory runs out, Linux should end this process and not the parent.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	go exitPast(memory)

	input := make([]byte, size)
	_, err := io.ReadFull(os.Stdin, input)
	if err == nil {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			os.Exit(statusFailed) // the parent has gone
		}()
		err = job(os.Args[1], input)
	}
	if err != nil {
		fmt.Print(err)
		os.Exit(statusFailed)
	}
	os.Exit(0)
}

// exitPast ends the process once it holds more than limit bytes.
func exitPast(limit int64) {
	debug.SetMemoryLimit(limit / 4 * 3) // so that garbage is collected before it counts
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for range time.Tick(10 * time.Millisecond) {
		if metrics.Read(samples); int64(samples[0].Value.Uint64()-samples[1].Value.Uint64()) > limit {
			os.Exit(statusNoMemory)
		}
	}
}
