export interface Port {
  number: number;
  protocol: 'TCP' | 'UDP';
}
