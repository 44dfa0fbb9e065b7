package guard

import "whet.example/whet/internal/toolchain/patch"

// These tell the harness which test runs, and when the process is about to end.
func init() {
	patches = append(patches,
		patch.Package{Path: "testing", Inserts: []patch.Insert{
			{Func: "MainStart", Code: `if hook.Starting != nil { defer hook.Starting() }`},
			{Func: "M.Run", Code: `if hook.Exiting != nil { defer hook.Exiting() }`},
			{Func: "tRunner", Code: `if hook.Test != nil { hook.Test($1.name) }`},
			{Func: "T.Parallel", Code: `if hook.Test != nil { defer hook.Test($0.name) }`},
			// Run returns when the subtest has ended, or waits to run in parallel.
			{Func: "T.Run", Code: `if hook.Test != nil { defer hook.Test($0.name) }`},
			{Func: "B.Run", Code: `if hook.Test != nil { defer hook.Test(whetName($0.name)) }`},
			{Func: "B.runN", Code: `if hook.Test != nil { hook.Test(whetName($0.name)) }`},
			{Func: "fRunner", Code: `if hook.Test != nil { hook.Test($1.name) }`},
			{Func: "runExample", Code: `if hook.Test != nil { hook.Test($1.Name); defer hook.Test("") }`},
		}, Files: map[string]string{"whet.go": `package testing

// whetName leaves out the name of the benchmark that runs all others.
func whetName(name string) string {
	if name == "Main" {
		return ""
	}
	return name
}
`}},
		patch.Package{Path: "os", Inserts: []patch.Insert{
			{Func: "Exit", Code: `if hook.Confined() { hook.Exit($1) }; if hook.Exiting != nil { hook.Exiting() }`},
			// The protobuf module hashes the binary, in order to space its text otherwise in each build.
			{Func: "Executable", Code: `if hook.CalledFrom("/detrand.") { return "", ErrNotExist }`},
		}},
	)
}
