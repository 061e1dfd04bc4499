//go:build linux

package scale

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
)

// stopwatch times commands and requests, and prints a line for each. A benchmark's own log is cut after ten lines.
type stopwatch struct {
	b      *testing.B
	binary string
	// dir is where commands run, and environment is added to theirs.
	dir         string
	environment []string
	// server is nil if there is none.
	server *process
}

// work does something once. It returns the size of the output, and the CPU time of the process that it ran, if any.
type work func() (size int, cpu time.Duration, err error)

// isWanted reports whether a row's name matches the regular expression in BUNRAKU_BENCH_ROWS, which may be empty.
func isWanted(name string) bool {
	return regexp.MustCompile(os.Getenv("BUNRAKU_BENCH_ROWS")).MatchString(name)
}

// repeat times some work up to four times, and stops early if it is slow. The first time is shown apart, since it fills caches.
func (s stopwatch) repeat(name string, do work) { s.time(name, 4, do) }

// once times work that cannot be repeated.
func (s stopwatch) once(name string, do work) { s.time(name, 1, do) }

func (s stopwatch) time(name string, times int, do work) {
	const enough = 2 * time.Second
	if !isWanted(name) {
		return
	}
	var wall, cpu []float64
	var size int
	for began := time.Now(); len(wall) < times && (len(wall) < 2 || time.Since(began) < enough); {
		serverBefore := s.serverCPU()
		started := time.Now()
		written, ownCPU, err := do()
		if err != nil {
			fmt.Printf("%s: failed after %.1f s: %.400v\n", name, time.Since(started).Seconds(), err)
			s.b.Fail()
			return
		}
		size = written
		wall = append(wall, time.Since(started).Seconds())
		cpu = append(cpu, (ownCPU + s.serverCPU() - serverBefore).Seconds())
	}
	later := min(1, len(wall)-1)
	fmt.Printf("%-64.64s first %6.3f s, %6.3f of CPU; then %6.3f s, %6.3f of CPU; %d bytes\n",
		name, wall[0], cpu[0], median(wall[later:]), median(cpu[later:]), size)
}

func (s stopwatch) serverCPU() time.Duration {
	if s.server == nil {
		return 0
	}
	return s.server.cpu()
}

// commands times each of some command lines, whose words are split at spaces.
func (s stopwatch) commands(lines ...string) {
	for _, line := range lines {
		s.repeat(line, s.command(line))
	}
}

// commandsOnce is the same for commands that cannot be repeated.
func (s stopwatch) commandsOnce(lines ...string) {
	for _, line := range lines {
		s.once(line, s.command(line))
	}
}

// command returns the work of a command line. One that ends in "|| true" may fail, as `drift` does when it finds some.
func (s stopwatch) command(line string) work {
	line, mayFail := strings.CutSuffix(line, " || true")
	return func() (int, time.Duration, error) {
		cmd := s.prepare(line)
		output, err := cmd.CombinedOutput()
		if cmd.ProcessState == nil || err != nil && !mayFail {
			return 0, 0, fmt.Errorf("%w: %s", err, output[max(0, len(output)-300):])
		}
		return len(output), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), nil
	}
}

// output runs a command line, and does not time it.
func (s stopwatch) output(line string) string {
	output, err := s.prepare(line).Output()
	check(s.b, err)
	return string(output)
}

func (s stopwatch) prepare(line string) *exec.Cmd {
	cmd := exec.Command(s.binary, strings.Fields(line)...)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), s.environment...)
	return cmd
}

// website is an HTTP server, with a client that it admits.
type website struct {
	client *http.Client
	url    string
}

// request returns the work of one request.
func (w website) request(method, path, body string) work {
	return func() (int, time.Duration, error) {
		reply, err := w.send(method, path, body)
		return len(reply), 0, err
	}
}

// text makes a request, and does not time it.
func (w website) text(b *testing.B, method, path, body string) string {
	reply, err := w.send(method, path, body)
	check(b, err)
	return string(reply)
}

// send makes one request, whose body is JSON unless it is a form.
func (w website) send(method, path, body string) ([]byte, error) {
	r, err := http.NewRequest(method, w.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json")
	response, err := w.client.Do(r)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	var reply bytes.Buffer
	if response.Header.Get("Content-Type") == "text/event-stream" {
		err = readFirstEvent(&reply, response.Body)
	} else {
		_, err = reply.ReadFrom(response.Body)
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", response.Status, &reply)
	}
	return reply.Bytes(), err
}

// follow keeps reading a stream, until stop is called. That returns how many bytes were read.
func (w website) follow(b *testing.B, path string) (stop func() int) {
	response, err := w.client.Get(w.url + path) //nolint:bodyclose // stop closes it.
	check(b, err)
	if response.StatusCode != http.StatusOK {
		b.Fatalf("%s: %s", path, response.Status)
	}
	read := make(chan int64)
	go func() {
		// The copy always ends in an error, when stop closes the body.
		size, _ := io.Copy(io.Discard, response.Body)
		read <- size
	}()
	return func() int {
		_ = response.Body.Close()
		return int(<-read)
	}
}

// readFirstEvent reads a stream of server-sent events up to the end of the first that has data.
func readFirstEvent(read *bytes.Buffer, stream io.Reader) error {
	piece := make([]byte, 64<<10)
	for !bytes.Contains(read.Bytes(), []byte("}\n\n")) {
		n, err := stream.Read(piece)
		if err != nil {
			return err
		}
		read.Write(piece[:n])
	}
	return nil
}
