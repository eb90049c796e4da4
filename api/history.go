package api

import "time"

// History is what the status page shows of the past, oldest first.
type History struct {
	Entries []HistoryEntry `json:"entries,omitempty"`
	Prices  []PricePoint   `json:"prices,omitempty"`
}

// HistoryEntry is a decision or a warning, or the latest of several of one kind.
type HistoryEntry struct {
	Time    time.Time `json:"time"`
	Warning bool      `json:"warning,omitempty"`
	Subject string    `json:"subject"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	// Earlier counts the others that the entry stands for, and Since is when the first of them was.
	Earlier int       `json:"earlier,omitempty"`
	Since   time.Time `json:"since,omitzero"`
}

// PricePoint is what all nodes cost from some time on, in USD per hour.
type PricePoint struct {
	At      time.Time `json:"at"`
	PerHour float64   `json:"perHour"`
}

// Flags are the daemon's settings that bear on decisions and differ from the defaults, by flag name.
type Flags map[string]string
