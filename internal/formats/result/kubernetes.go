package result

import "time"

// Kubernetes is the Job that `whet load --kubernetes` prints.
type Kubernetes struct {
	Job      string    `json:"job"`
	Start    time.Time `json:"start"`
	Manifest string    `json:"manifest"` // YAML
	Secret   string    `json:"secret,omitempty"`
	Needs    []Need    `json:"needs"` // what that Secret must hold
}

// Need is something that may hold a secret. The manifest only names it.
type Need struct {
	Key      string `json:"key"`
	Of       string `json:"of"`                 // what it is, for a person
	File     string `json:"file,omitempty"`     // that has it, on this machine
	Variable string `json:"variable,omitempty"` // by which a pod gets it; otherwise it is mounted
}
