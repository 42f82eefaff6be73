package gov

// #include <gov/report.h>
import "C"

// ReportFormatVersion is a report's "format_version". Keys are added without changing it.
const ReportFormatVersion = C.GOV_REPORT_FORMAT_VERSION

// takeText frees text that gov gave out. Null is "".
func takeText(text *C.char) string {
	defer C.gov_text_free(text)
	return C.GoString(text)
}

func (p *Provider) report(which C.uint32_t) ([]byte, error) {
	var text *C.char
	err := call(func(e *C.gov_error) C.gov_status { return C.gov_provider_report(p.handle, which, &text, e) }, p.life)
	if err != nil || text == nil {
		return nil, err
	}
	return []byte(takeText(text)), nil
}

// Report says where the provider's memory is now, as JSON.
func (p *Provider) Report() ([]byte, error) { return p.report(C.GOV_REPORT_NOW) }

// LastRefusal is Report as it was at the provider's latest refusal, or nil if there has been none.
func (p *Provider) LastRefusal() ([]byte, error) { return p.report(C.GOV_REPORT_LAST_REFUSAL) }
