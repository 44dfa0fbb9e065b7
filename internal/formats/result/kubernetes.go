package result

import (
	"time"

	"whet.example/whet/internal/traffic/load/kube"
)

// Kubernetes is the Job that `whet load --kubernetes` prints.
type Kubernetes struct {
	Job      string      `json:"job"`
	Start    time.Time   `json:"start"`
	Manifest string      `json:"manifest"` // YAML
	Secret   string      `json:"secret,omitempty"`
	Needs    []kube.Need `json:"needs"` // what that Secret must hold
}
