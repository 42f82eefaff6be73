module worker-go

go 1.24

require gov v0.0.0

replace gov => ../../../../bindings/go
