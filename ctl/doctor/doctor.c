#include "ctl/doctor/doctor.h"

#include "ctl/doctor/exam.h"

#define WANTED_SOCKET_BUFFER (32L << 20)

/* As sysfs spells it. */
static struct phrase pci_address_in(const char *target)
{
    int length = (int)strcspn(target, ",");
    struct phrase address = phrase_of("%s%.*s", length == sizeof "3b:00.0" - 1 ? "0000:" : "", length, target);
    for (char *c = address.string; *c; c++)
        *c = ascii_lower(*c);
    return address;
}

static void survey_devices(struct exam *exam)
{
    SCOPED_GLOB devices = sysfs_list(exam->root, PCI_DEVICES "/*");
    size_t found = 0;
    for (size_t i = 0; i < devices.gl_pathc; i++) {
        const char *address = listed_name(&devices, i);
        if (sysfs_number(UNDER(exam, PCI_DEVICES "/%s/class", address)) >> 16 == PCI_NETWORK_CLASS) {
            check_pci_device(exam, address);
            found++;
        }
    }
    if (found)
        return;
    find(exam, "driver", NULL, VERDICT_NOTE, "there is no PCI network device; use --port socket, af_xdp or af_packet");
    SCOPED_GLOB interfaces = sysfs_list(exam->root, INTERFACES "/*");
    for (size_t i = 0; i < interfaces.gl_pathc; i++) {
        if (sysfs_exists(UNDER(exam, INTERFACES "/%s/device", listed_name(&interfaces, i)))) {
            check_interface_link(exam, listed_name(&interfaces, i));
            found++;
        }
    }
    if (!found)
        find(exam, "link", NULL, VERDICT_NOTE, "no interface has a device behind it");
}

static void check_socket_buffer(struct exam *exam)
{
    long most = sysfs_number(UNDER(exam, "/proc/sys/net/core/rmem_max"));
    if (most < 0) {
        find(exam, "socket_buffer", NULL, VERDICT_NOTE, "net.core.rmem_max cannot be read from here");
    } else if (most >= WANTED_SOCKET_BUFFER) {
        find(exam, "socket_buffer", NULL, VERDICT_OK, "a socket port can have its whole receive buffer");
    } else {
        find(exam, "socket_buffer", NULL, VERDICT_WARN,
             "without CAP_NET_ADMIN a socket port gets a buffer of %ld KiB, so a burst may overflow", most >> 10);
        advise(exam, "echo net.core.rmem_max=%ld | sudo tee /etc/sysctl.d/80-trawl-socket.conf", WANTED_SOCKET_BUFFER);
        advise(exam, "sudo sysctl -p /etc/sysctl.d/80-trawl-socket.conf");
    }
}

json_t *doctor_examine(const struct doctor_request *request)
{
    const struct port_spec *port = request->port;
    struct exam exam = {request, request->root, json_array(), .node = -1};
    struct phrase interface = {""};
    if (port && port->kind == PORT_PCI) {
        exam.device = pci_address_in(port->target);
        exam.node = sysfs_number(UNDER(&exam, PCI_DEVICES "/%s/numa_node", exam.device.string));
    } else if (port && (port->kind == PORT_AF_XDP || port->kind == PORT_AF_PACKET)) {
        interface = phrase_of("%.*s", (int)strcspn(port->target, ","), port->target);
        exam.node = sysfs_number(UNDER(&exam, INTERFACES "/%s/device/numa_node", interface.string));
    }

    check_hugepages(&exam);
    check_iommu(&exam);
    if (!port)
        survey_devices(&exam);
    else if (*exam.device.string)
        check_pci_device(&exam, exam.device.string);
    else if (*interface.string)
        check_interface_port(&exam, interface.string);
    check_numa(&exam);
    check_isolation(&exam);
    if (!port || port->kind == PORT_SOCKET)
        check_socket_buffer(&exam);
    return exam.findings;
}
