module gov

go 1.24
