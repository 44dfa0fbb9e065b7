package result

// Build names a binary of whet.
type Build struct {
	Version   string `json:"version"`
	Commit    string `json:"commit,omitempty"`
	Date      string `json:"date,omitempty"`     // of the commit
	Modified  bool   `json:"modified,omitempty"` // the source differed from the commit
	GoVersion string `json:"go_version"`
	Platform  string `json:"platform"`
}
