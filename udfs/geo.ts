import { t, udf } from 'tsudf';

const EARTH_RADIUS_KM = 6371.0088;
const RADIANS_PER_DEGREE = Math.PI / 180;

const haversine = (degrees: number): number => Math.sin((degrees * RADIANS_PER_DEGREE) / 2) ** 2;

export const distance_km = udf.vector({
  comment: 'The great-circle distance between two points, given in degrees',
  args: [
    t.double.named('lat1'),
    t.double.named('lon1'),
    t.double.named('lat2'),
    t.double.named('lon2'),
  ],
  returns: t.double,
  run: (lats1, lons1, lats2, lons2) =>
    lats1.map((lat1, i) => {
      const lat2 = lats2[i]!;
      const cosineProduct =
        Math.cos(lat1 * RADIANS_PER_DEGREE) * Math.cos(lat2 * RADIANS_PER_DEGREE);
      const h = haversine(lat2 - lat1) + cosineProduct * haversine(lons2[i]! - lons1[i]!);
      return 2 * EARTH_RADIUS_KM * Math.asin(Math.sqrt(Math.min(h, 1)));
    }),
});
