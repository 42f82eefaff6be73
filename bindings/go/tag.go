package gov

// #include <gov/tag.h>
// #include <stdlib.h>
import "C"

import (
	"strings"
	"unsafe"
)

// Tag is a process-wide name that buffers are counted under. 0 is untagged.
type Tag uint32

// The bounds on tags.
const (
	MaxTags    = C.GOV_MAX_TAGS     // tags are numbers below this
	MaxTagName = C.GOV_MAX_TAG_NAME // in bytes
)

// InternTag gives the tag of a name, the same one for the life of the process.
func InternTag(name string) (Tag, error) {
	if strings.ContainsRune(name, 0) {
		return 0, fail(ErrInvalidArgument, "the tag name %q has a null byte", name)
	}
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	var tag C.gov_tag
	err := call(func(e *C.gov_error) C.gov_status { return C.gov_tag_intern(text, &tag, e) })
	return Tag(tag), err
}

// Name gives the tag's name, or "" if it has none.
func (t Tag) Name() string { return C.GoString(C.gov_tag_name(C.gov_tag(t))) }
