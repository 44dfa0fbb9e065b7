package advice

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
)

// lock returns the mutex that the function takes last, up to the line.
func (s *Spot) lock() ast.Expr {
	locks := all(s.Decl.Body, func(c *ast.CallExpr) bool { return isCallOf(c, "Lock", "RLock") && s.File.Line(c.Pos()) <= s.line })
	if len(locks) == 0 {
		return nil
	}
	return receiver(locks[len(locks)-1])
}

// OnLockWait is for a lock that others wait for.
func OnLockWait(s *Spot) string {
	if mutex := s.lock(); mutex != nil {
		return fmt.Sprintf("do less in %s while %s is held, or split what it guards by key", s.name(), text(mutex))
	}
	return ""
}

// OnLocking is for the CPU time of taking a lock.
func OnLocking(s *Spot) string {
	switch mutex := s.lock(); {
	case mutex == nil:
		return ""
	case s.loop() != nil && s.loop().Pos() < mutex.Pos():
		return fmt.Sprintf("take %s once for many turns of %s", text(mutex), s.theLoop())
	case s.mentions("RLock"):
		return fmt.Sprintf("if what %s guards seldom changes, keep it behind an atomic.Pointer and replace it whole, so that %s needs no lock", text(mutex), s.name())
	default:
		return fmt.Sprintf("let the callers of %s hand it several items, so that %s is taken once for all of them", s.name(), text(mutex))
	}
}

// OnChannel is for the CPU time of sending and receiving.
func OnChannel(s *Spot) string {
	var channel ast.Expr
	if send, ok := onLine(s, always[*ast.SendStmt]); ok {
		channel = send.Chan
	} else if receive, ok := onLine(s, func(u *ast.UnaryExpr) bool { return u.Op == token.ARROW }); ok {
		channel = receive.X
	} else if loop, ok := onLine(s, always[*ast.RangeStmt]); ok {
		channel = loop.X
	} else {
		return ""
	}
	typ, ok := underlying[*types.Chan](s, channel)
	if !ok {
		return ""
	}
	// A slice is a batch already, and an empty struct is a signal.
	if _, isBatch := typ.Elem().Underlying().(*types.Slice); isBatch || typ.Elem().String() == "struct{}" {
		return ""
	}
	return fmt.Sprintf("send slices of items on %s, or use a plain slice if one goroutine both sends and receives", text(channel))
}

// OnGo is for starting goroutines.
func OnGo(s *Spot) string {
	if s.loop() == nil {
		return ""
	}
	return fmt.Sprintf("%s starts a goroutine on each turn: give each goroutine many turns' work", s.theLoop())
}

// OnPanic is for unwinding a panic.
func OnPanic(s *Spot) string {
	if call, ok := onLine(s, func(c *ast.CallExpr) bool { return isCallOf(c, "panic") }); ok {
		return fmt.Sprintf("%s runs often: let %s return an error in its place", text(call), s.name())
	}
	return ""
}
