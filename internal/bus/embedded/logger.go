package embedded

import (
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/bunraku-project/bunraku/internal/terminal"
)

// logger passes the server's log to zerolog. The server reports a failure to
// start only by logging it as fatal.
type logger struct {
	log   zerolog.Logger
	fatal chan error
	// started is set once a failure is no longer returned as an error.
	started atomic.Bool
	// violations bounds the lines about forbidden messages, which a client can send at the speed of its link.
	violations *rate.Limiter
}

func newLogger(log zerolog.Logger) *logger {
	const linesPerSecond = 1
	const burst = 100
	return &logger{log: log, fatal: make(chan error, 1), violations: rate.NewLimiter(linesPerSecond, burst)}
}

func (l *logger) Tracef(format string, v ...any)  { l.log.Trace().Msgf(format, v...) }
func (l *logger) Debugf(format string, v ...any)  { l.log.Trace().Msgf(format, v...) }
func (l *logger) Noticef(format string, v ...any) { l.log.Debug().Msgf(format, v...) }
func (l *logger) Warnf(format string, v ...any)   { l.logProblem(zerolog.WarnLevel, format, v) }
func (l *logger) Errorf(format string, v ...any)  { l.logProblem(zerolog.ErrorLevel, format, v) }

// logProblem logs a warning or an error. It lowers two kinds to debug level: notices about settings that are
// deliberate, and refusals that the ca has already logged with their reason.
func (l *logger) logProblem(level zerolog.Level, format string, v []any) {
	message := fmt.Sprintf(format, v...)
	for _, known := range []string{"TLS Handshake First", "Auth callout service returned an error", "authentication error"} {
		if strings.Contains(message, known) {
			level = zerolog.DebugLevel
		}
	}
	if strings.Contains(message, " Violation") && !l.violations.Allow() {
		return
	}
	// The message may quote text from a client, so control characters are escaped.
	l.log.WithLevel(level).Msg(terminal.Escape(message))
}

func (l *logger) Fatalf(format string, v ...any) {
	if l.started.Load() {
		l.Errorf(format, v...)
	}
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
	}
}
