package syntax

// markJump notes a jump on each function that it may end.
func (p *parser) markJump(kind JumpKind) {
	s := p.scope
	s.jumps++
	if kind == Break {
		s.function.Breaks = true
	}
	if kind == Break || kind == Next {
		return
	}
	for s.kind == blockScope && s.parent != nil {
		s = s.parent
		s.jumps++
	}
}

// statementJumps counts the jumps in a body that are used as statements, and not as a part of an expression. It need not
// find them all, since a jump that it misses only costs time.
func statementJumps(node Node) int {
	count := 0
	switch node := node.(type) {
	case *Jump:
		count = 1
	case *Sequence:
		for _, statement := range node.Body {
			count += statementJumps(statement)
		}
	case *If:
		count = statementJumps(node.Then) + statementJumps(node.Else)
	case *Logic:
		count = statementJumps(node.Right)
	case *Case:
		count = clauseJumps(node.Clauses) + statementJumps(node.Else)
	case *Begin:
		count = statementJumps(node.Body) + clauseJumps(node.Rescues)
	}
	return count
}

func clauseJumps(clauses []Clause) int {
	count := 0
	for _, clause := range clauses {
		count += statementJumps(clause.Body)
	}
	return count
}
