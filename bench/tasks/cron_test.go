package tasks

import (
	"testing"
	"time"

	netresearch "github.com/netresearch/go-cron"

	"github.com/retry/retry/tasks"
)

// BenchmarkCronTick finds the next tick, by how far off it is.
func BenchmarkCronTick(b *testing.B) {
	parser := netresearch.MustNewParser(netresearch.Minute | netresearch.Hour | netresearch.Dom | netresearch.Month | netresearch.Dow | netresearch.Extended)
	from := time.Unix(1_800_000_000, 0)
	for _, c := range [][2]string{
		{"quarter-hourly", "*/15 * * * *"}, {"daily", "30 2 * * *"}, {"last_Friday", "30 2 * * FRI#L"}, {"leap-day", "30 2 29 2 *"},
	} {
		ours, err := tasks.Cron("CRON_TZ=Europe/Berlin " + c[1])
		check(b, err)
		peer, err := parser.Parse("CRON_TZ=Europe/Berlin " + c[1])
		check(b, err)
		if got, want := ours.Next(from), peer.Next(from); !got.Equal(want) {
			b.Fatalf("%s: the next tick is %v, and the peer's %v", c[1], got, want)
		}
		measureNext := func(name string, next func(time.Time) time.Time) {
			b.Run(c[0]+"/by="+name, func(b *testing.B) {
				for b.Loop() {
					next(from)
				}
			})
		}
		measureNext("retry", ours.Next)
		measureNext("go-cron", peer.Next)
	}
}
