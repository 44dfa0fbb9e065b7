// Package effects says what code does: what it reads and writes, what it keeps, and whether it
// can panic, wait or reach outside the program. A rule asks it whether a rewrite is safe, and a
// "no" names the line that blocks the rewrite.
//
// # The model
//
// A function is analysed in SSA form. Its memory is a graph of abstract objects:
//
//   - one object for each place in the function that allocates;
//   - one object for each path from a parameter, such as "what the field buf of parameter 0 points
//     to", up to a fixed length, after which one object stands for all that lies beyond;
//   - one object, called shared, for package variables and everything else.
//
// The graph says which objects each value and each field may refer to. It ignores the order of the
// instructions. Every read and write also has a cell, which is the type and the field that it
// touches, so that a write to a counter is not taken for a change to the slice beside it.
//
// A function's summary is the part of all this that a caller can see, written in terms of paths
// from the parameters. Summaries are computed bottom-up and on demand, across packages. Recursive
// functions are iterated until their summaries stop growing.
//
// A call through an interface or a function value is the union of its possible targets. Those are
// found by following the value back to where it was made, also through private fields and
// variables. A callee is analysed again for each distinct set of targets that it is passed. If the
// targets are not known, the call is Unknown, which stands for every effect at once.
//
// Whether a result can be used again in a later call also depends on what the rest of the program does to it, and to
// the package variables that it was made from. One function's graph cannot show that, so readers.go follows each
// value that can lead to such memory through the whole package, and into the functions that it is passed to.
//
// # An example
//
//	func (o *Outbox) Write(frame []byte) (int, error) {
//		o.C <- frame
//		return len(frame), nil
//	}
//
//	func (o *Outbox) Ack(id uint64) {
//		frame := make([]byte, 8)
//		binary.BigEndian.PutUint64(frame, id)
//		o.Write(frame)
//	}
//
// The summary of Write says that it reads the field C of parameter 0, blocks, and keeps parameter 1.
// The summary of PutUint64, from the standard library's source, says that it writes the bytes of its
// slice and may panic. In Ack, frame refers to the object that make allocates. Applying the two
// summaries marks that object as written and as kept, so CanReuse refuses to take it from a pool,
// and names the line with the call of Write. It makes no difference that io.Writer forbids a Write
// to keep its argument: a body that can be seen outranks a contract.
//
// # Assumptions
//
//   - The program has no data races. Another goroutine's writes become visible only at an
//     operation that synchronises or reaches outside.
//   - Strings do not change, and memory is accessed at its own type. Whatever is converted to an
//     unsafe.Pointer counts as handed to unknown code.
//   - Private fields and variables are set only by their package's Go source. Even so, a function or an
//     interface in one of the user's own variables, or a function in a field, is taken to be replaceable.
//   - Code in a dependency keeps the documented contracts of io.Reader, io.Writer, http.Handler and the
//     unmarshalers, unless a call is known to lead to it. The user's own code is checked: see contracts.go.
//   - A reflect.Type is package reflect's own, and no one assigns to the tables that unicode and the encodings export.
//   - If an importer replaces a sentinel error such as ErrNotFound, the new one is not nil, its Error method only
//     computes, and no result other than an error depends on which it is.
//   - Unknown code does not count the frames above the function that calls it.
//   - The standard library panics only where its documentation says so, and the table in
//     library.txt is right about the parts of it that cannot be analysed.
//   - When fmt has recovered from a panic in a String or Error method, printing the panic's value does not panic too.
//   - One call of unknown code ends soon, so that memory may be kept while it runs: see lifetime.go.
//   - Running out of memory or stack is not a panic, and any order of a map's keys is as good as another.
//
// One of the user's functions is Unknown to callers in other files if another build declares it in another way.
// A package that uses cgo, does not type-check, or lies beyond the budget for loading source is
// Unknown. The analysis can therefore say "no" to a safe rewrite, but should never say "yes" to an unsafe one.
package effects
