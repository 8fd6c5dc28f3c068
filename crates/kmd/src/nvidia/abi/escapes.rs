//! Arguments of the ioctls on `/dev/nvidiactl` and `/dev/nvidia<minor>`.

structs! {
    Version = nv_ioctl_rm_api_version_t {
        command = cmd: u32,
        reply = reply: u32,
        text = versionString: [u8; 64],
    }

    Pci = nv_pci_info_t {
        domain = domain: u32,
        bus = bus: u8,
        slot = slot: u8,
        function = function: u8,
        _pad: u8,
        vendor_id = vendor_id: u16,
        device_id = device_id: u16,
    }

    Card = nv_ioctl_card_info_t {
        valid = valid: u8,
        _pad: [u8; 3],
        pci = pci_info: Pci,
        gpu_id = gpu_id: u32,
        _resources: [u32; 9],
        minor = minor_number: u32,
        _name: [u8; 12],
    }

    RegisterFd = nv_ioctl_register_fd_t { control = ctl_fd: i32 }

    AllocOsEvent = nv_ioctl_alloc_os_event_t {
        client = hClient: u32,
        device = hDevice: u32,
        fd = fd: i32,
        status = Status: u32,
    }

    Alloc = NVOS21_PARAMETERS {
        client = hRoot: u32,
        parent = hObjectParent: u32,
        handle = hObjectNew: u32,
        class = hClass: u32,
        parameters = pAllocParms: u64,
        size = paramsSize: u32,
        status = status: u32,
    }

    Free = NVOS00_PARAMETERS {
        client = hRoot: u32,
        parent = hObjectParent: u32,
        handle = hObjectOld: u32,
        status = status: u32,
    }

    Control = NVOS54_PARAMETERS {
        client = hClient: u32,
        handle = hObject: u32,
        command = cmd: u32,
        _flags: u32,
        parameters = params: u64,
        size = paramsSize: u32,
        status = status: u32,
    }

    Pin = NVOS02_PARAMETERS {
        client = hRoot: u32,
        parent = hObjectParent: u32,
        handle = hObjectNew: u32,
        class = hClass: u32,
        flags = flags: u32,
        _pad: u32,
        address = pMemory: u64,
        limit = limit: u64,
        status = status: u32,
        _tail: u32,
    }

    PinWithFd = nv_ioctl_nvos02_parameters_with_fd { pin = params: Pin, fd = fd: i32, _tail: u32 }

    Map = NVOS33_PARAMETERS {
        client = hClient: u32,
        device = hDevice: u32,
        handle = hMemory: u32,
        _pad: u32,
        offset = offset: u64,
        length = length: u64,
        _address: u64,
        status = status: u32,
        _flags: u32,
    }

    MapWithFd = nv_ioctl_nvos33_parameters_with_fd { map = params: Map, fd = fd: i32, _tail: u32 }
}

pub type Cards = [Card; 32];

impl super::Struct for Cards {
    fn size(_: super::Release) -> usize {
        size_of::<Self>()
    }
}
