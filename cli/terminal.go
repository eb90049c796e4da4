package cli

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"time"

	"joiner.dev/joiner/cli/report/text"
)

// StyleOf returns what a stream can show. Only a terminal gets colour and a width.
func StyleOf(stream io.Writer) text.Style {
	file, ok := stream.(*os.File)
	if !ok {
		return text.Style{}
	}
	width, terminal := terminalWidth(file)
	if !terminal {
		return text.Style{}
	}
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && columns > 0 {
		width = columns
	}
	return text.Style{Width: width, Colour: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// Progress says on standard error what a command is busy with, once that has taken a while. A terminal
// gets one line that is kept current and then erased. The work ends with a call of done.
func (s Streams) Progress(work string) (done func()) {
	inPlace, interval := StyleOf(s.Err).Width > 0, 10*time.Second
	if inPlace {
		interval = time.Second
	}
	began, ticker, finished := time.Now(), time.NewTicker(interval), make(chan struct{})
	var group sync.WaitGroup
	group.Go(func() {
		for shown := ""; ; {
			select {
			case <-ticker.C:
				shown = fmt.Sprintf("%s... %s", work, time.Since(began).Round(time.Second))
				if inPlace {
					fmt.Fprint(s.Err, "\r"+shown)
				} else {
					fmt.Fprintln(s.Err, shown)
				}
			case <-finished:
				if inPlace && shown != "" {
					fmt.Fprintf(s.Err, "\r%*s\r", len(shown), "")
				}
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		ticker.Stop()
		close(finished)
		group.Wait()
	})
}

// Warn writes warnings to standard error, but not so many that they bury the result.
func (s Streams) Warn(warnings []string) {
	const most = 20
	for _, warning := range warnings[:min(most, len(warnings))] {
		fmt.Fprintln(s.Err, "Warning:", text.Clean(warning))
	}
	if len(warnings) > most {
		fmt.Fprintf(s.Err, "Warning: and %d more\n", len(warnings)-most)
	}
}
