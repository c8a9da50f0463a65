package status

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/k3svm/k3svm/internal/rehearsal"
)

// Text is the report for people: the table, a line for each cluster, the findings and the verdict. paint marks a health's name.
func (r Report) Text(now time.Time, paint func(Health) string) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tROLE\tADDRESS\tPOWER\tREADY\tK3S\tOS\tETCD\tPENDING\tCERTS END\tSNAPSHOT")
	for _, m := range r.Machines {
		cells := []string{
			m.Name, string(m.Role), m.Address.String(), string(m.Power), m.readiness(), string(m.K3s), m.OS, m.Etcd,
			strings.Join(m.Pending, ","), date(m.Expires), age(m.LastSnapshot, now),
		}
		for i, cell := range cells {
			cells[i] = cmp.Or(cell, "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush()
	text.WriteString("\n")
	for _, c := range r.Clusters {
		fmt.Fprintf(&text, "cluster %s: API %s, %d of %d servers ready, kubeconfig ends %s, last snapshot %s\n", c.Name,
			map[bool]string{true: "up", false: "down"}[c.APIReady], c.ReadyServers, c.Servers, cmp.Or(date(c.KubeconfigExpires), "-"), cmp.Or(age(c.LastSnapshot, now), "none seen"))
	}
	for _, f := range r.Findings {
		lines := strings.TrimSpace(f.What + "\n" + f.Fix)
		fmt.Fprintf(&text, "%s: %s: %s\n", paint(f.Health), f.Subject, strings.ReplaceAll(lines, "\n", "\n  "))
	}
	fmt.Fprintf(&text, "stack %s: %s\n", r.Stack, paint(r.Health))
	return text.String()
}

func (m Machine) readiness() string {
	switch {
	case m.Ready == nil:
		return ""
	case !*m.Ready:
		return "no"
	case m.Cordoned:
		return "cordoned"
	default:
		return "yes"
	}
}

func date(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.DateOnly)
}

func age(t, now time.Time) string {
	const day = 24 * time.Hour
	switch passed := max(now.Sub(t), 0); {
	case t.IsZero():
		return ""
	case passed < time.Hour:
		return fmt.Sprintf("%dm ago", passed/time.Minute)
	case passed < 2*day:
		return fmt.Sprintf("%dh ago", passed/time.Hour)
	default:
		return fmt.Sprintf("%dd ago", passed/day)
	}
}

func summarize(changes []rehearsal.Change) string {
	counts := map[rehearsal.Action]int{}
	for _, change := range changes {
		counts[change.Action]++
	}
	var parts []string
	for _, action := range []rehearsal.Action{rehearsal.Create, rehearsal.Update, rehearsal.Delete} {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", counts[action], action))
		}
	}
	return strings.Join(parts, ", ")
}
