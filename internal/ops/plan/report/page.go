package report

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"

	"kraftbridge/internal/ops/plan"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string
	//go:embed page.js
	pageScript string
)

var page = template.Must(template.New("page").Funcs(functions).Funcs(template.FuncMap{
	"racks": racks, "rows": rows,
	"style":  func() template.CSS { return template.CSS(pageStyle) },
	"script": func() template.JS { return template.JS(pageScript) },
	"policy": policy,
}).Parse(pageSource))

// policy lets the page run its own script and load nothing at all.
func policy() string {
	sum := sha256.Sum256([]byte(pageScript))
	return "default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// Page returns the plan as one HTML page that works offline.
func Page(p *plan.Plan) ([]byte, error) {
	var out bytes.Buffer
	err := page.Execute(&out, p)
	return out.Bytes(), err
}

// rack is one panel of the picture of replicas and leaders.
type rack struct {
	Name              string
	Replicas, Leaders int
	Bars              []bar
}

// bar gives a broker's three parts in percent of the fullest broker.
type bar struct {
	plan.BrokerLoad
	Leading, Following, Behind float64
}

// racks relies on the brokers being sorted by rack.
func racks(brokers []plan.BrokerLoad) []rack {
	fullest := 1
	for _, b := range brokers {
		fullest = max(fullest, b.Replicas)
	}
	percent := func(n int) float64 { return float64(10000*n/fullest) / 100 }
	var all []rack
	for _, b := range brokers {
		if len(all) == 0 || all[len(all)-1].Name != b.Rack {
			all = append(all, rack{Name: b.Rack})
		}
		r := &all[len(all)-1]
		r.Replicas, r.Leaders = r.Replicas+b.Replicas, r.Leaders+b.Leaders
		r.Bars = append(r.Bars, bar{b, percent(b.Leaders), percent(b.Replicas - b.Leaders - b.OutOfSync), percent(b.OutOfSync)})
	}
	return all
}
