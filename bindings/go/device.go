package gov

// #include <gov/device.h>
import "C"

// DeviceInfo describes a device.
type DeviceInfo struct {
	Name              string
	TotalBytes        uint64
	GranuleBytes      uint64 // the smallest page; 0 without virtual memory
	DriverVersion     int    // 1000 * major + 10 * minor; 0 on the host
	ComputeCapability int    // 10 * major + minor; 0 on the host
	VirtualMemory     bool   // without it, a provider needs an injected allocator
	GraphCapture      bool
}

// DeviceCount counts the devices of a kind. With no GPU it gives ErrNoDriver, and says why.
func DeviceCount(kind DeviceKind) (int, error) {
	var count C.uint32_t
	err := call(func(e *C.gov_error) C.gov_status {
		return C.gov_device_count(C.uint32_t(kind), &count, e)
	})
	return int(count), err
}

// Describe loads the driver, but creates no context.
func (d Device) Describe() (DeviceInfo, error) {
	var info C.gov_device_info
	info.struct_size = structSize(&info)
	device := d.toC()
	err := call(func(e *C.gov_error) C.gov_status { return C.gov_device_describe(&device, &info, e) })
	return DeviceInfo{
		Name:              C.GoString(&info.name[0]),
		TotalBytes:        uint64(info.total_bytes),
		GranuleBytes:      uint64(info.granule_bytes),
		DriverVersion:     int(info.driver_version),
		ComputeCapability: int(info.compute_capability),
		VirtualMemory:     info.capabilities&C.GOV_CAPABILITY_VIRTUAL_MEMORY != 0,
		GraphCapture:      info.capabilities&C.GOV_CAPABILITY_GRAPH_CAPTURE != 0,
	}, err
}
