package controlplane

import (
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// noticeLife is how long after a change its address still shows the notice.
const noticeLife = 15 * time.Second

// A notice tells a visitor what a button did. It travels in the address of the
// next page, which another node may serve. The address holds only a name and
// single words, so that a link cannot put sentences of its own on the page.
type notice struct {
	name  string
	words []string
}

type noticeText struct{ Tone, Text string }

// Each text is in the past tense, and so stays true whatever becomes of the task.
var noticeTexts = map[string]noticeText{
	"enqueued":        {"good", "Task #$1 was enqueued."},
	"duplicate":       {"warn", "Nothing more was enqueued: task #$1 had this key already, and had not finished."},
	"due":             {"good", "Task #$1 was made due."},
	"tick-due":        {"good", "The next run of $1 was made due."},
	"retried":         {"good", "Task #$1 was sent for a retry."},
	"retried-tick":    {"good", "The next run of $1 was brought forward, as the retry."},
	"canceled":        {"good", "Task #$1 was canceled."},
	"stopping":        {"good", "Task #$1 was told to stop."},
	"dismissed":       {"good", "Task #$1 was dismissed."},
	"pause":           {"good", "$1 was paused. Tasks that had begun were left to finish."},
	"resume":          {"good", "$1 was resumed."},
	"tick-before":     {"warn", "$1 had just begun a run, so no other was started."},
	"begun-before":    {"warn", "Task #$1 had begun already, so nothing more was done."},
	"retried-before":  {"warn", "Task #$1 had been retried already, so nothing more was done."},
	"finished-before": {"warn", "Task #$1 had finished already, so nothing was done."},
	"superseded":      {"warn", "Task #$1 was not retried: task #$2 had taken its place."},
	"retry-all":       {"good", "Sent for a retry: $1."},
	"cancel-all":      {"good", "Canceled: $1."},
	"dismiss-all":     {"good", "Dismissed: $1."},
	"retry-all-but":   {"warn", "Sent for a retry: $1 of $2. The others were periodic, replaced by a newer task, or not waiting for a retry."},
	"cancel-all-but":  {"warn", "Canceled: $1 of $2. The others had moved on meanwhile."},
	"dismiss-all-but": {"warn", "Dismissed: $1 of $2. The others had moved on meanwhile."},
	"none-left":       {"warn", "No task was left to change. It may have been done already."},
	"unfinished":      {"bad", "Only $1 of $2 were done before the database failed or time ran out. Do it again for the rest."},
}

func newNotice(name string, words ...any) notice {
	return notice{name, strings.Fields(fmt.Sprintln(words...))}
}

// addTo returns a relative address with the notice as one more parameter.
func (n notice) addTo(target string) string {
	separator := "?"
	if strings.Contains(target, "?") {
		separator = "&"
	}
	fields := append([]string{n.name, strconv.FormatInt(time.Now().Unix(), 10)}, n.words...)
	return target + separator + "notice=" + url.QueryEscape(strings.Join(fields, " "))
}

var noticeParameter = regexp.MustCompile(`^([a-z-]+) (\d{1,12})(?: ([\w.:/,-]{1,100}))?(?: ([\d,]{1,30}))?$`)

// readNotice returns the zero text unless parameter holds a recent notice.
func readNotice(parameter string) noticeText {
	m := noticeParameter.FindStringSubmatch(parameter)
	if m == nil {
		return noticeText{}
	}
	if at, _ := strconv.ParseInt(m[2], 10, 64); time.Since(time.Unix(at, 0)).Abs() > noticeLife {
		return noticeText{}
	}
	n := noticeTexts[m[1]]
	n.Text = strings.NewReplacer("$1", m[3], "$2", m[4]).Replace(n.Text)
	return n
}
