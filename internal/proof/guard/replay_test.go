package guard

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The cases are the tests in testdata/replies, which run behind the guard.
func TestDatabasesAndServersAreReplayed(t *testing.T) {
	tool, p, v := guarded(t, "replies")
	binary, err := tool.BuildTest(t.Context(), p, v)
	mustBuild(t, err)
	path := filepath.Join(t.TempDir(), "report")
	cmd := exec.CommandContext(t.Context(), binary)
	cmd.Env = append(os.Environ(), "REPORT="+path, "PRIVATE="+t.TempDir())
	output, runErr := cmd.CombinedOutput()
	report, err := os.ReadFile(path)
	if runErr != nil || err != nil || !strings.HasSuffix(string(report), "PASS\n") {
		t.Errorf("%v, %v\n%s%s", runErr, err, output, report)
	}
}
