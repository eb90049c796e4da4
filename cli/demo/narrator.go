package demo

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"
)

// narrator writes the story's lines, and among them the controller's own decisions from its log.
type narrator struct {
	mutex   sync.Mutex
	out     io.Writer
	started time.Time
}

func (n *narrator) write(text string) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	fmt.Fprint(n.out, text)
}

func (n *narrator) say(text string) {
	n.write(fmt.Sprintf("  %4.1fs  %s\n", time.Since(n.started).Seconds(), text))
}

func (n *narrator) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }
func (n *narrator) WithAttrs([]slog.Attr) slog.Handler               { return n }
func (n *narrator) WithGroup(string) slog.Handler                    { return n }

// Handle passes on what the controller says about an object, but for the line of each evicted pod, which would bury the rest.
func (n *narrator) Handle(_ context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if attr.Key == "object" && !strings.HasPrefix(record.Message, "Evicted:") {
			_, name, _ := strings.Cut(attr.Value.String(), "/")
			n.say(name + ": " + record.Message)
		}
	}
	return nil
}
