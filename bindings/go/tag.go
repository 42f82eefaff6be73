package gov

// #include <gov/tag.h>
import "C"

// Tag is a process-wide name that buffers are counted under. 0 is untagged.
type Tag uint32

// The bounds on tags.
const (
	MaxTags    = C.GOV_MAX_TAGS     // tags are numbers below this
	MaxTagName = C.GOV_MAX_TAG_NAME // in bytes
)

// InternTag gives the tag of a name, the same one for the life of the process.
func InternTag(name string) (Tag, error) {
	var tag C.gov_tag
	err := callWithText("the tag name", name, func(text *C.char, e *C.gov_error) C.gov_status {
		return C.gov_tag_intern(text, &tag, e)
	})
	return Tag(tag), err
}

// Name gives the tag's name, or "" if it has none.
func (t Tag) Name() string { return C.GoString(C.gov_tag_name(C.gov_tag(t))) }
