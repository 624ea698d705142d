# Usage: arp.pl INTERFACE-INDEX MAC FILE. Answers ARP requests for the addresses that FILE holds in quotes.
my ($index, $mac_text, $file) = @ARGV;
my ($AF_PACKET, $SOCK_RAW, $ARP, $REQUEST, $REPLY) = (17, 3, 0x0806, 1, 2);
my $mac = pack 'H12', $mac_text =~ s/://gr;

socket my $link, $AF_PACKET, $SOCK_RAW, 0 or die "stand-in: ARP needs NET_RAW: $!";
bind $link, pack('S n i x12', $AF_PACKET, $ARP, $index) or die "stand-in: $!";
while (sysread $link, my $frame, 128) {
  my ($types, $operation, $asker_mac, $asker, $wanted) = unpack 'x14 a6 n a6 a4 x6 a4', $frame;
  open my $announced, '<', $file or next;
  my $quoted = '"' . join('.', unpack 'C4', $wanted) . '"';
  next unless $operation == $REQUEST && grep { index($_, $quoted) >= 0 } <$announced>;
  syswrite $link, pack 'a6 a6 n a6 n a6 a4 a6 a4', $asker_mac, $mac, $ARP, $types, $REPLY, $mac, $wanted, $asker_mac, $asker;
}
