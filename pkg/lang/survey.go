package lang

import "github.com/bunraku-project/bunraku/pkg/lang/internal/survey"

// Survey lists what in an environment's code needs Ruby or is not supported.
type Survey struct {
	// Parts has the environment's own code first, and then the modules by name.
	Parts []*SurveyPart `json:"parts"`
}

// SurveyPart is a module, or the environment's own code.
type SurveyPart struct {
	// Name is empty for the environment's own code.
	Name string `json:"module"`
	// Files counts the manifests and templates that were read.
	Files    int             `json:"files"`
	Findings []SurveyFinding `json:"findings"`
}

// SurveyFinding is one place that needs Ruby or is not supported.
type SurveyFinding struct {
	// Unsupported is false for what works with Ruby.
	Unsupported bool `json:"unsupported"`
	// What names the feature. The text is the same for every use of that feature, so findings can be grouped by it.
	What string `json:"what"`
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
}

// Survey reads all the code of the environment and its modules, and evaluates none.
// It therefore also covers code that no node uses, but misses names that are computed at run time.
func (e *Environment) Survey() (Survey, error) {
	taken, err := survey.Take(e.files, e.program)
	var result Survey
	for _, part := range taken.Parts {
		findings := make([]SurveyFinding, len(part.Findings))
		for i, finding := range part.Findings {
			findings[i] = SurveyFinding(finding)
		}
		result.Parts = append(result.Parts, &SurveyPart{Name: part.Name, Files: part.Files, Findings: findings})
	}
	return result, err
}
