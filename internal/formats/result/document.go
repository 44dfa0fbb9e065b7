package result

import (
	"time"

	"whet.example/whet/internal/base/fault"
)

// Document is what a command prints under --json. The parts that do not apply are nil.
type Document struct {
	Schema int  `json:"schema"`
	Run    *Run `json:"run,omitempty"`
	*Diagnosis
	*Optimization
	Catalog    *Catalog     `json:"catalog,omitempty"`
	Against    *Against     `json:"against,omitempty"`
	Pushed     *Pushed      `json:"pushed,omitempty"`
	Export     *Export      `json:"export,omitempty"`
	Error      *fault.Error `json:"error,omitempty"`
	Extraction *Extraction  `json:"extraction,omitempty"`
	// Starter is the source of the Extraction that bench makes for a package with no benchmark.
	Starter string `json:"starter,omitempty"`
}

// Run describes a stored run.
type Run struct {
	ID        string    `json:"id"`
	Path      string    `json:"path"`
	Kind      string    `json:"kind"`
	Status    string    `json:"status"`
	Created   time.Time `json:"created"`
	Patterns  []string  `json:"patterns"`
	GoVersion string    `json:"go_version"`
	Platform  string    `json:"platform"`
	Workloads int       `json:"workloads"`
	Bytes     int64     `json:"bytes"`
	Origin    *Origin   `json:"origin,omitempty"`
}
