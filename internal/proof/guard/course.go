package guard

// These tell the harness which test runs, and when the process is about to end.
func init() {
	patches = append(patches,
		patch{pkg: "testing", inserts: []insert{
			{fn: "MainStart", code: `if hook.Starting != nil { defer hook.Starting() }`},
			{fn: "M.Run", code: `if hook.Exiting != nil { defer hook.Exiting() }`},
			{fn: "tRunner", code: `if hook.Test != nil { hook.Test($1.name) }`},
			{fn: "T.Parallel", code: `if hook.Test != nil { defer hook.Test($0.name) }`},
			// Run returns when the subtest has ended, or waits to run in parallel.
			{fn: "T.Run", code: `if hook.Test != nil { defer hook.Test($0.name) }`},
			{fn: "B.Run", code: `if hook.Test != nil { defer hook.Test(whetName($0.name)) }`},
			{fn: "B.runN", code: `if hook.Test != nil { hook.Test(whetName($0.name)) }`},
			{fn: "fRunner", code: `if hook.Test != nil { hook.Test($1.name) }`},
			{fn: "runExample", code: `if hook.Test != nil { hook.Test($1.Name); defer hook.Test("") }`},
		}, files: map[string]string{"whet.go": `package testing

// whetName leaves out the name of the benchmark that runs all others.
func whetName(name string) string {
	if name == "Main" {
		return ""
	}
	return name
}
`}},
		patch{pkg: "os", inserts: []insert{
			{fn: "Exit", code: `if hook.Confined() { hook.Exit($1) }; if hook.Exiting != nil { hook.Exiting() }`},
			// The protobuf module hashes the binary, in order to space its text otherwise in each build.
			{fn: "Executable", code: `if hook.CalledFrom("/detrand.") { return "", ErrNotExist }`},
		}},
	)
}
