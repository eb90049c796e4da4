package events

import (
	"slices"
	"time"

	"joiner.dev/joiner/api"
)

// These keep the history well within a ConfigMap.
const keptEntries, keptText, keptPrices = 300, 300, 400

// inFull is how many entries of one reason are kept in one hour. Further ones are folded into the last, so that a rollout
// of a thousand nodes does not push out the night before.
const inFull = 5

// remember is called with the lock held.
func (r *Recorder) remember(entry api.HistoryEntry) {
	entry.Time, entry.Message = entry.Time.UTC().Truncate(time.Second), cut(entry.Message, keptText)
	entries, alike, last, repeated := r.history.Entries, 0, 0, false
	for i, other := range entries {
		if other.Reason != entry.Reason {
			continue
		}
		// A warning that still holds is sent again, as events expire.
		if repeated = other.Warning && other.Subject == entry.Subject && other.Message == entry.Message; repeated {
			last = i
			break
		}
		if other.Time.Truncate(time.Hour).Equal(entry.Time.Truncate(time.Hour)) {
			alike, last = alike+1, i
		}
	}
	if repeated || alike >= inFull {
		if entry.Earlier, entry.Since = entries[last].Earlier+1, entries[last].Since; entry.Since.IsZero() {
			entry.Since = entries[last].Time
		}
		entries = slices.Delete(entries, last, last+1)
	}
	entries = append(entries, entry)
	r.history.Entries = entries[max(0, len(entries)-keptEntries):]
	r.Changed()
}

// NotePrice records what all nodes cost now, if that has changed. The older half of a full record is thinned out.
func (r *Recorder) NotePrice(perHour float64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	prices := r.history.Prices
	if len(prices) > 0 && prices[len(prices)-1].PerHour == perHour || len(prices) == 0 && perHour == 0 {
		return
	}
	if len(prices) >= keptPrices {
		for i := range keptPrices / 4 {
			prices[i] = prices[2*i]
		}
		r.history.Prices = slices.Delete(prices, keptPrices/4, keptPrices/2)
	}
	r.history.Prices = append(r.history.Prices, api.PricePoint{At: r.clock.Now().UTC().Truncate(time.Second), PerHour: perHour})
	r.Changed()
}

// History returns the latest decisions, warnings and prices.
func (r *Recorder) History() api.History {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return api.History{Entries: slices.Clone(r.history.Entries), Prices: slices.Clone(r.history.Prices)}
}

// Restore puts what earlier processes stored before this one's history.
func (r *Recorder) Restore(stored api.History) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.history = api.History{Entries: slices.Concat(stored.Entries, r.history.Entries), Prices: slices.Concat(stored.Prices, r.history.Prices)}
}
