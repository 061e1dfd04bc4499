package lang

import "github.com/bunraku-project/bunraku/pkg/lang/internal/survey"

// Survey is what an environment's code asks of Bunraku: its Parts, which are its modules and
// its own code, each with a Name, a count of Files, and Findings of what is not native.
type Survey = survey.Survey

// Survey reads all the code of the environment and its modules, and evaluates none.
// So it also finds what no node comes to, and misses names that code works out.
func (e *Environment) Survey() (Survey, error) { return survey.Take(e.files, e.program) }
