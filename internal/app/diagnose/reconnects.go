package diagnose

import (
	"cmp"
	"fmt"
	"go/ast"
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/requests/hook"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/rules/system"
	"whet.example/whet/internal/toolchain/source"
)

// reconnects makes a finding if a service keeps opening connections to its database.
func (d *diagnoser) reconnects(s *sent) {
	// A pool that keeps its connections opens about one for each request that runs at once, and then no more.
	const fewest, perConnection = 20, 3
	load := d.run.Workloads[s.workload].Load
	paths := slices.DeleteFunc(slices.Clone(s.paths), func(p *queryPath) bool { return p.Kind != hook.Connect || len(p.own) == 0 })
	var all hook.Counts
	for _, p := range paths {
		all.Add(p.counts)
	}
	opened := all.Calls - all.Errors
	if load == nil || opened < max(fewest, perConnection*int64(load.Connections)) {
		return
	}
	heaviest := slices.MaxFunc(paths, func(a, b *queryPath) int { return cmp.Compare(a.counts.Time, b.counts.Time) })
	at, call := d.poolSetting()
	advice := fmt.Sprintf("call SetMaxIdleConns on the sql.DB with the number of queries that run at once; the default is 2, and the load sent up to %d requests at once", load.Connections)
	switch {
	case call == "":
		at = heaviest.line
	case call == "SetMaxIdleConns":
		advice = fmt.Sprintf("raise SetMaxIdleConns to the number of queries that run at once; the load sent up to %d requests at once. Also check that SetConnMaxLifetime is not very short", load.Connections)
	case heaviest.depthIn(at.Function) > 0:
		advice = "call sql.Open once at start-up, and share the sql.DB, which is a pool"
	}
	f := d.addQueryFinding(s, &queryFinding{at: at, paths: paths}, system.ConnectionNotReused)
	f.Message, f.Advice = "connections to the database are closed, and opened again", advice
	f.Facts = []string{fmt.Sprintf("%s were opened while whet counted, in %s each. The first queries on a new connection are slower too, which this share leaves out.",
		unit.Plural(int(opened), "connection"), unit.Seconds(all.Time.Seconds()/float64(all.Calls)))}
}

// poolSetting returns the user's line that says how many idle connections are kept, or else the one that
// opens the database, with the name of what it calls. That is "" if there is neither.
func (d *diagnoser) poolSetting() (at stack.Frame, call string) {
	for _, pkg := range d.program.Graph.Packages {
		if !isOwn(source.Place{Package: pkg}) {
			continue
		}
		for _, path := range pkg.Files(pkg.GoFiles) {
			file, err := d.program.Parse(path)
			if err != nil {
				continue
			}
			for n := range ast.Preorder(file.Syntax) {
				expr, ok := n.(*ast.CallExpr)
				if !ok {
					continue
				}
				isSetting := query.CalleeName(expr) == "SetMaxIdleConns"
				isOpening := slices.Contains([]string{"sql.Open", "sql.OpenDB", "sqlx.Open", "sqlx.Connect", "gorm.Open"}, file.Text(expr.Fun))
				line := file.Line(expr.Pos())
				if decl := file.DeclAt(line); decl != nil && (isSetting || isOpening && call == "") {
					name := pkg.Path()
					if pkg.Name == "main" {
						name = "main"
					}
					at, call = stack.Frame{Function: stack.Symbol(name, source.DeclName(decl)), File: path, Line: line}, query.CalleeName(expr)
				}
				if isSetting && call != "" {
					return at, call
				}
			}
		}
	}
	return at, call
}
