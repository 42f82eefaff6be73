package gov

// #include <gov/settings.h>
import "C"

// Configure applies all of the settings or none, as in "limit=8GiB, trace=run.csv". An error names
// the key.
//
// Go's exit runs none of C's exit handlers, so call WaitIdle before it to write a trace's last rows.
func (p *Provider) Configure(settings string) error {
	return callWithText("the settings string", settings, func(text *C.char, e *C.gov_error) C.gov_status {
		return C.gov_provider_configure(p.handle, text, e)
	}, p.life)
}

// Settings gives every setting, in a form that Configure takes.
func (p *Provider) Settings() (string, error) {
	var text *C.char
	err := call(func(e *C.gov_error) C.gov_status { return C.gov_provider_settings(p.handle, &text, e) }, p.life)
	return takeText(text), err
}
