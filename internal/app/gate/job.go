package gate

import (
	"bytes"

	"whet.example/whet/internal/base/redact"
)

// Request says how findings are judged. The zero Request judges nothing.
type Request struct {
	Policy       Policy
	Baseline     *Baseline // nil if none is in use
	BaselinePath string
	// Update, if set, means that the findings are accepted into the baseline. It must store the new content.
	Update func(content []byte) error
}

// IsZero reports whether there is neither a policy nor a baseline.
func (req *Request) IsZero() bool { return req.Baseline == nil && req.Policy.IsZero() }

// Run sets the findings against the baseline and the policy, and puts the outcome in their diagnosis.
func Run(req Request, e *Evidence) error {
	if req.IsZero() {
		return nil
	}
	// A saved document may have been judged before.
	d := e.Diagnosis
	d.Baseline, d.Gate = nil, nil
	for i := range d.Findings {
		d.Findings[i].Standing, d.Findings[i].Fails = "", false
	}
	if req.Update != nil {
		if err := req.accept(e); err != nil {
			return err
		}
	}
	if req.Baseline != nil {
		d.Baseline = req.Baseline.Compare(e)
		d.Baseline.Path, d.Baseline.Updated = req.BaselinePath, req.Update != nil
	}
	if !req.Policy.IsZero() {
		d.Gate = req.Policy.Judge(e, req.Baseline)
	}
	return nil
}

func (req *Request) accept(e *Evidence) error {
	if err := req.Baseline.Accept(e); err != nil {
		return err
	}
	var encoded bytes.Buffer
	if err := req.Baseline.Write(&encoded); err != nil {
		return err
	}
	// The file is committed, and a benchmark's name can hold an address with a password.
	return req.Update(redact.JSON(encoded.Bytes()))
}
